"""The forms in which people save a model's replies. Each holds drafts that are not the answer."""

import json
import re

from cruxtune.core.types import Sample
from cruxtune.formats.lookup import prompt_style

DRAFT = "'a draft'"


def latex(source):
    return re.sub(r"([{}_%&#$])", r"\\\1", source)


def problem(sample, task):
    """As CRUXEval's own prompts put it: no empty line, and the call always on the left."""
    line = f"{sample.call} == ??" if task == "output" else f"f(??) == {sample.output}"
    return f"[PYTHON]\n{sample.code}\nassert {line}\n[/PYTHON]\n"


def solved(sample, task, thought=""):
    return f"{problem(sample, task)}{thought}[ANSWER]\n{assertion(sample)}\n[/ANSWER]\n\n"


def assertion(sample):
    return f"assert {sample.call} == {sample.output}"


def reply_forms(sample, task, answer=None):
    """By name, texts that give `answer`, which is the sample's own by default."""
    answer = answer or (sample.call if task == "input" else sample.output)
    call, output = (answer, sample.output) if task == "input" else (sample.call, answer)
    full = f"assert {call} == {output}"
    # The solved example has the item's own call or output, with another answer.
    twin = Sample("", "def f(*a):\n    return 0", sample.input, DRAFT)
    if task == "input":
        twin = Sample("", twin.code, DRAFT, sample.output)
    draft, tagged = assertion(twin), f"[ANSWER]\n{full}\n[/ANSWER]"
    musing = f"It's perhaps\n[ANSWER]\n{draft}\n[/ANSWER]\nor \\boxed{{{DRAFT}}}, but no."
    rules = "Fill in the blank, between [ANSWER] and [/ANSWER].\n\n"
    direct = f"{rules}{solved(twin, task) * 2}{problem(sample, task)}[ANSWER]\n"
    example = solved(twin, task, "[THOUGHT]\nIt is constant.\n[/THOUGHT]\n")
    stepwise = f"{rules}{example}{problem(sample, task)}[THOUGHT]\n"
    ours = {name: prompt_style(name).prompt(sample, task) for name in ("assertion", "few-shot")}
    cot, chat = (prompt_style("cot", chat=chat).prompt(sample, task) for chat in (False, True))
    rest = f" {answer}" if task == "output" else answer.removeprefix("f")
    template = '{\n  "reasoning": "___",\n  "answer": "___"\n}'
    as_json = json.dumps({"reasoning": musing, "answer": answer}, indent=2)
    return {
        "bare": answer,
        "with an end token": f"{answer}<|endoftext|><pad>",
        # Saved with the prompt.
        "direct": f"{direct}{full}\n[/ANSWER]",
        "direct, unclosed": f"{direct}{full}\n",
        "direct, bare": direct + answer,
        "direct, tag repeated": direct + tagged,
        "direct, running on": f"{direct}{full}\n[/ANSWER]\n\n{example}",
        "direct, from Windows": f"{direct}{full}\n".replace("\n", "\r\n"),
        "stepwise": f"{stepwise}{musing}\n[/THOUGHT]\n{tagged}",
        "stepwise, unclosed": f"{stepwise}Not {draft}.\n[/THOUGHT]\n[ANSWER]\n{full}",
        "stepwise, thought unclosed": f"{stepwise}\n[THOUGHT]\n{draft}? No.\n\n[ANSWER]\n{full}\n",
        "examples without tags": f"Go on.\n\n{twin.code}\n{draft}\n\n{sample.code}\n{full} # end",
        "our assertion": f"{ours['assertion']}{rest}\n{draft}\n",
        "our few-shot": f"{ours['few-shot']}{rest}\n",
        "our cot": f"{cot}{musing}\n[/THOUGHT]\n{tagged}",
        "ChatML": f"<|im_start|>user\n{chat}<|im_end|>\n<|im_start|>assistant\n{tagged}<|im_end|>",
        "ChatML, stripped": f"system\nBe brief.\nuser\n{stepwise}\nassistant\n{full}",
        "ChatML, examples as turns": (
            f"<|im_start|>user\n{problem(twin, task)}<|im_end|>\n<|im_start|>assistant\n{draft}"
            f"<|im_end|>\n<|im_start|>user\nAnd the next?<|im_end|>\n<|im_start|>assistant\n{full}"
        ),
        "ChatML, running on": (
            f"{full}<|im_end|>\n<|im_start|>user\nAgain<|im_end|>\n<|im_start|>assistant\n{musing}"
        ),
        "Llama 2": f"<s>[INST] {stepwise} [/INST] {full} </s>",
        "Llama 3": (
            f"<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\n{direct}<|eot_id|>"
            f"<|start_header_id|>assistant<|end_header_id|>\n\n{answer}<|eot_id|>"
        ),
        "Llama 3, stripped": f"user\n\n{stepwise.strip()}assistant\n\n{full}",
        "Gemma": f"<bos><start_of_turn>user\n{direct}<end_of_turn>\n<start_of_turn>model\n{full}",
        "DeepSeek": f"<\uff5cUser\uff5c>{direct}<\uff5cAssistant\uff5c>{musing}</think>{full}",
        "Alpaca": f"### Instruction:\n{stepwise}\n### Response:\n{answer}",
        # JSON.
        "JSON": as_json,
        "JSON, fenced": f"Here you are:\n```json\n{as_json}\n```\nAnything else?",
        "JSON, one field": json.dumps({"answer": full}),
        "JSON, by task": json.dumps({"steps": [{task: DRAFT}], task: answer}),
        "JSON, broken": f'{{\n"why": "Add "x"\nto it",\n"answer": {json.dumps(answer)},\n}}',
        "JSON, after its template": f"{problem(sample, task)}Reply so:\n{template}\n{as_json}",
        "JSON, as Python shows it": str({"Reasoning": "Easy.", "Final Answer": answer}),
        # Boxes.
        "boxed": f"Not \\boxed{{{DRAFT}}}, and not {draft}. So:\n\\[\n\\boxed{{{answer}}}\n\\]",
        "boxed, in LaTeX": f"The final answer is $\\boxed{{\\texttt{{{latex(answer)}}}}}$.",
        "boxed, mentioned": f"\\boxed{{{full}}}\nThat is in \\boxed{{}}, as you asked.",
        # Tags that hold no answer.
        "tags mentioned": f"You want [ANSWER] and [/ANSWER], so:\n```python\n{full}\n```",
        "tags mentioned last": f"So {full}\nI left out the `[ANSWER]` tags.",
        "tag mentioned before a draft": f"I'll use [ANSWER] tags.\n{draft}\nNo.\n{tagged}",
        "tags with dots": f"The form is [ANSWER]...[/ANSWER].\n{tagged}",
        "tags with words": f"As in <answer>your answer here</answer>:\n<answer>{answer}</answer>",
        "tags with names": f"Like [ANSWER]assert f(args) == output[/ANSWER]. Thus\n{full}",
        "tags with brackets": f"[ANSWER]{{answer}}[/ANSWER], [ANSWER][my value][/ANSWER]\n{full}",
        "tags with the blank": f"[ANSWER]\nassert f(??) == ??\n[/ANSWER]\nThe answer is {answer}",
        # Thoughts.
        "think": f"<think>\n{musing}\n</think>\n\n{answer}",
        "think, opened by the template": f"{musing}\n</think>\n\n{full}",
        "think, quoting the question": f"<think>{problem(sample, task)}{musing}</think>{tagged}",
        "think, after the prompt": f"{stepwise}<think>\n{musing}\n</think>\n{tagged}",
        "think, mentioned": f"I need no <think> tags.\n{full}",
        "Mistral's think": f"[THINK]{musing}[/THINK]{full}",
        "reasoning": f"<reasoning>{musing}</reasoning>\n<answer>{answer}</answer>",
        "channels": (
            f"<|channel|>analysis<|message|>{musing}<|end|>"
            f"<|start|>assistant<|channel|>final<|message|>{answer}<|return|>"
        ),
        "channels, with the prompt": (
            f"<|start|>user<|message|>{direct}<|end|><|start|>assistant<|channel|>analysis"
            f"<|message|>{musing}<|end|><|start|>assistant<|channel|>final<|message|>{full}"
        ),
        "channels, stripped": f"analysis{musing}assistantfinal{answer}",
        "channels, stripped and short": f"analysisEasy.assistantfinal{answer}",
        "channels, stripped with the prompt": f"user{direct}assistantanalysis{musing}assistantfinal"
        + tagged,
        "the final channel alone": f"final{full}",
    }
