"""Generate from a server that speaks OpenAI's protocol, such as vLLM or llama.cpp."""

import os
import queue
import sys
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import CancelledError
from typing import Any

import httpx2
import openai

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.inference.chat.template import thinking_switches
from cruxtune.inference.generator import Completion, Completions, Prompt, Sampling
from cruxtune.inference.openai_api.context import Overflow, complete_within_context
from cruxtune.inference.openai_api.errors import (
    is_transient,
    outcome_of,
    refused_fields,
    wants_max_completion_tokens,
)
from cruxtune.inference.openai_api.request_fields import AS_USUAL, RequestFields
from cruxtune.inference.openai_api.responses import read_completion

KEY_VARIABLES = ("CRUXTUNE_API_KEY", "OPENAI_API_KEY")
RETRIES = 11
"""With the client's pauses, about a minute: time enough for a server to restart."""
FIRST_CONTACT_RETRIES = 2
"""A server that has never answered is more likely a wrong address than a restart."""
SECONDS_TO_CONNECT = 10.0
SECONDS_TO_ANSWER = 600.0
SLOWEST_TOKENS_PER_SECOND = 5
"""A request with a large token cap is given longer to answer."""


def parse_endpoint(endpoint: str) -> httpx2.URL:
    """The base address of the API. A bare host gets `/v1`."""
    try:
        url = httpx2.URL(endpoint.strip())
    except httpx2.InvalidURL:
        url = httpx2.URL()
    # The address is not repeated here, since it may hold a password.
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError("The endpoint must be an address such as http://localhost:8000/v1.")
    if url.userinfo or url.query:
        raise InputError(
            f"The endpoint must hold no password or query. Put its key in {KEY_VARIABLES[0]}."
        )
    path = url.path.rstrip("/").removesuffix("/completions").removesuffix("/chat")
    return url.copy_with(path=path or "/v1")


class EndpointGenerator:
    """Asks for each sample apart, with a seed of its own, since not all servers honour `n`."""

    def __init__(
        self, endpoint: str, model: str, *, concurrency: int = 8, fields: RequestFields = AS_USUAL
    ) -> None:
        if not 1 <= concurrency <= 1024:
            raise InputError(f"concurrency is {concurrency}; it must be from 1 to 1,024.")
        self._url = parse_endpoint(endpoint)
        self._model = model
        self._concurrency = concurrency
        self._key = _read_key()
        self._fields = fields
        self._cap_field = "max_tokens"
        self._has_answered = self._has_completed = False

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> Completions:
        greedy = sampling.temperature == 0 and "temperature" not in self._fields.dropped
        distinct = 1 if greedy else sampling.samples
        jobs: queue.SimpleQueue[tuple[int, int] | None] = queue.SimpleQueue()
        results: queue.SimpleQueue[tuple[int, int, Completion] | Exception] = queue.SimpleQueue()
        for index in range(len(prompts)):
            for sample in range(distinct):
                jobs.put((index, sample))
        ended = threading.Event()

        def work(client: openai.OpenAI) -> None:
            try:
                while (job := jobs.get()) and not ended.is_set():
                    prompt = prompts[job[0]]
                    results.put((*job, self._complete(client, prompt, job[1], sampling)))
            except Exception as error:
                results.put(error)

        finished: defaultdict[int, dict[int, Completion]] = defaultdict(dict)
        with self._connect() as client:
            try:
                # Not a ThreadPoolExecutor: on Ctrl-C it waits for every request in flight.
                for _ in range(min(self._concurrency, len(prompts) * distinct)):
                    jobs.put(None)
                    threading.Thread(target=work, args=[client], daemon=True).start()
                for _ in range(len(prompts) * distinct):
                    if isinstance(result := results.get(), Exception):
                        raise result
                    index, sample, completion = result
                    finished[index][sample] = completion
                    if len(finished[index]) == distinct:
                        samples = finished.pop(index)
                        yield index, [samples[n % distinct] for n in range(sampling.samples)]
            finally:
                ended.set()

    def _connect(self) -> openai.OpenAI:
        limits = httpx2.Limits(
            max_connections=self._concurrency, max_keepalive_connections=self._concurrency
        )
        return openai.OpenAI(
            base_url=self._url,
            api_key="unused",  # The client wants one; `_headers` decides what is sent.
            max_retries=RETRIES,
            on_retry=self._give_up_on_a_wrong_address,
            http_client=httpx2.Client(
                limits=limits,
                follow_redirects=False,
                event_hooks={"response": [self._check_response]},
            ),
        )

    def _give_up_on_a_wrong_address(self, retry: openai.RetryEvent) -> None:
        error = sys.exception()
        unreached = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
        if unreached and not self._has_answered and retry.attempt > FIRST_CONTACT_RETRIES:
            raise CancelledError(error)  # The client ignores a callback's other exceptions.

    def _headers(self, client: openai.OpenAI) -> dict[str, str | openai.Omit]:
        """Without the client's own, which hold what the environment says of an OpenAI account."""
        return {
            **dict.fromkeys(map(str.title, client.default_headers), openai.omit),
            "Content-Type": "application/json",
            "Authorization": f"Bearer {self._key}" if self._key else openai.omit,
        }

    def _complete(
        self, client: openai.OpenAI, prompt: Prompt, sample: int, sampling: Sampling
    ) -> Completion:
        def ask(cap: int) -> Completion | Overflow:
            body = self._body(prompt, sample, sampling, cap)
            response = self._post(client, body, cap)
            if response.is_success and (found := read_completion(response, sampling)):
                return found
            if outcome := outcome_of(response):
                return outcome
            if "max_tokens" in body and wants_max_completion_tokens(response):
                self._cap_field = "max_completion_tokens"
                return ask(cap)
            raise self._refusal(response, body)

        return complete_within_context(ask, sampling.max_new_tokens)

    def _body(self, prompt: Prompt, sample: int, sampling: Sampling, cap: int) -> dict[str, Any]:
        text = prompt.text.encode(errors="backslashreplace").decode()
        message = {"role": "user", "content": text}
        usual = {
            "model": self._model,
            self._cap_field: cap,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "seed": sampling.seed_of(prompt, sample) % 2**31,
            **({"stop": list(sampling.stop)} if sampling.stop else {}),
            **({"messages": [message]} if prompt.chat else {"prompt": text}),
        }
        if prompt.chat and prompt.thinking is not None:
            usual["chat_template_kwargs"] = thinking_switches(prompt.thinking)
        return self._fields.apply(usual)

    def _post(self, client: openai.OpenAI, body: dict[str, Any], cap: int) -> httpx2.Response:
        """A response that asking again would not change."""
        seconds = max(SECONDS_TO_ANSWER, cap / SLOWEST_TOKENS_PER_SECOND)
        try:
            return client.post(
                "chat/completions" if "messages" in body else "completions",
                body=body,
                cast_to=httpx2.Response,
                options={
                    "headers": self._headers(client),
                    "timeout": httpx2.Timeout(seconds, connect=SECONDS_TO_CONNECT),
                },
            )
        except CancelledError as error:
            raise InputError(
                f"Cannot reach {self._url}: {error}. Start the server, or check the address."
            ) from None
        except openai.APIConnectionError as error:
            cause = str(error.__cause__) or type(error.__cause__).__name__
            raise self._lasting_failure(error, self._hide_key(cause)) from None
        except openai.APIStatusError as error:
            if is_transient(error.status_code):
                raise self._lasting_failure(error, self._describe(error.response)) from None
            return error.response

    def _check_response(self, response: httpx2.Response) -> None:
        """Have the client retry a failure that has the status 200, as it does a lost connection."""
        self._has_answered = True
        if not response.is_success:
            return
        opening = response.read().lstrip()[:1]
        if read_completion(response, Sampling()):
            self._has_completed = True
        # A web page from a server that has never given a completion is a wrong address.
        elif not outcome_of(response) and (self._has_completed or opening in (b"{", b"")):
            raise httpx2.RemoteProtocolError(f"no completion in {self._describe(response)}")

    def _lasting_failure(self, error: openai.APIError, cause: str) -> CruxtuneError:
        tries = int(error.request.headers.get("x-stainless-retry-count", RETRIES)) + 1
        failed = f"failed {tries} times, last" if tries > 1 else "failed"
        return CruxtuneError(
            f"{self._url} {failed} with: {cause}. Run the command again to carry on."
        )

    def _refusal(self, response: httpx2.Response, body: dict[str, Any]) -> InputError:
        if response.is_success:
            return InputError(
                f"{response.url} did not answer in OpenAI's format ({self._describe(response)}). "
                "Check the address; it usually ends in /v1."
            )
        if response.status_code in (401, 403):
            advice = f"Put a key that it accepts in {KEY_VARIABLES[0]}."
        elif refused := refused_fields(response, body):
            advice = " ".join(self._fields.advice(name, body[name]) for name in refused)
        else:
            advice = f"Check the address, and that it serves the model '{self._model}'."
            if "prompt" in body:
                advice += " A server that offers only chat needs chat turned on."
        return InputError(f"{response.url} answered {self._describe(response)}. {advice}")

    def _describe(self, response: httpx2.Response) -> str:
        said = " ".join(self._hide_key(response.text).split())[:300]
        return f"{response.status_code} {said or self._hide_key(response.reason_phrase)}"

    def _hide_key(self, text: str) -> str:
        """Servers quote the key that they refuse."""
        return text.replace(self._key, "[key]") if self._key else text


def _read_key() -> str:
    for variable in KEY_VARIABLES:
        if key := os.environ.get(variable, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"{variable} holds characters that no key has. Set it again.")
            return key
    return ""
