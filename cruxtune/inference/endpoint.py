"""Generate from a server that speaks OpenAI's protocol, such as vLLM or llama.cpp."""

import logging
import os
import queue
import random
import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import httpx

from cruxtune.core.errors import CruxtuneError, InputError
from cruxtune.inference.generator import Completion, Completions, Prompt, Sampling

log = logging.getLogger(__name__)

KEY_VARIABLES = ("CRUXTUNE_API_KEY", "OPENAI_API_KEY")
PAUSES = (0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0)
"""Seconds before each retry, unless the server names its own."""
LONGEST_PAUSE = 120.0
FIRST_CONTACT_RETRIES = 2
"""A server that has never answered is more likely a wrong address than a restart."""
TIMEOUT = httpx.Timeout(600.0, connect=10.0)

_TOO_LONG = ("context length", "context_length", "context size", "context window", "model length")


def parse_endpoint(endpoint: str) -> httpx.URL:
    """The base address of the API. A bare host gets `/v1`."""
    try:
        url = httpx.URL(endpoint.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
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

    def __init__(self, endpoint: str, model: str, *, concurrency: int = 8) -> None:
        if not 1 <= concurrency <= 1024:
            raise InputError(f"concurrency is {concurrency}; it must be from 1 to 1,024.")
        self._url = parse_endpoint(endpoint)
        self._model = model
        self._concurrency = concurrency
        self._key = _read_key()
        self._has_answered = False

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> Completions:
        distinct = 1 if sampling.temperature == 0 else sampling.samples
        jobs: queue.SimpleQueue[tuple[int, int] | None] = queue.SimpleQueue()
        results: queue.SimpleQueue[tuple[int, int, Completion] | Exception] = queue.SimpleQueue()
        for index in range(len(prompts)):
            for sample in range(distinct):
                jobs.put((index, sample))
        ended = threading.Event()

        def work(client: httpx.Client) -> None:
            try:
                while (job := jobs.get()) and not ended.is_set():
                    prompt = prompts[job[0]]
                    results.put((*job, self._complete(client, prompt, job[1], sampling, ended)))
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

    def _connect(self) -> httpx.Client:
        return httpx.Client(
            base_url=self._url,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=TIMEOUT,
            limits=httpx.Limits(
                max_connections=self._concurrency, max_keepalive_connections=self._concurrency
            ),
        )

    def _complete(
        self,
        client: httpx.Client,
        prompt: Prompt,
        sample: int,
        sampling: Sampling,
        ended: threading.Event,
    ) -> Completion:
        text = prompt.text.encode(errors="backslashreplace").decode()
        body: dict[str, Any] = {
            "model": self._model,
            "max_tokens": sampling.max_new_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "seed": sampling.seed_of(prompt, sample) % 2**31,
            **({"stop": list(sampling.stop)} if sampling.stop else {}),
            **(
                {"messages": [{"role": "user", "content": text}]}
                if prompt.chat
                else {"prompt": text}
            ),
        }
        response = self._post(
            client, "chat/completions" if prompt.chat else "completions", body, ended
        )
        if response.status_code in (400, 413, 422) and any(
            phrase in response.text.lower() for phrase in _TOO_LONG
        ):
            return Completion("", "prompt_too_long")
        if not response.is_success:
            raise self._refusal(response, prompt.chat)
        return self._read(response, prompt.chat, sampling)

    def _post(
        self, client: httpx.Client, route: str, body: dict[str, Any], ended: threading.Event
    ) -> httpx.Response:
        """Retry what may pass: a lost connection, a time-out, a busy or failing server."""
        for retries, pause in enumerate((*PAUSES, None)):
            asked = 0.0
            try:
                response = client.post(route, json=body)
            except httpx.RequestError as error:
                failure = self._hide_key(str(error) or type(error).__name__)
                unreached = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                if unreached and not self._has_answered and retries >= FIRST_CONTACT_RETRIES:
                    raise InputError(
                        f"Cannot reach {self._url}: {failure}. "
                        "Start the server, or check the address."
                    ) from None
            else:
                self._has_answered = True
                if response.status_code not in (408, 409, 429, 500, 502, 503, 504, 529):
                    return response
                failure, asked = self._describe(response), _retry_after(response)
            # The jitter keeps the threads from all coming back at once.
            if pause is None or ended.wait(asked or pause * random.SystemRandom().uniform(0.5, 1)):
                break
            log.debug("Asking %s again after: %s", self._url, failure)
        raise CruxtuneError(
            f"{self._url} failed {retries + 1} times, last with: {failure}. "
            "Run the command again to carry on."
        )

    def _read(self, response: httpx.Response, chat: bool, sampling: Sampling) -> Completion:
        try:
            choice = response.json()["choices"][0]
            # A reasoning model that spends all its tokens on thought has no content.
            text = (choice["message"].get("content") or "") if chat else choice["text"]
            kept = sampling.cut(text)  # Some servers keep the stop string, and some ignore it.
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(
                f"{response.url} did not answer in OpenAI's format ({self._describe(response)}). "
                "Check the address; it usually ends in /v1."
            ) from None
        cut_off = kept == text and choice.get("finish_reason") == "length"
        return Completion(kept, "length" if cut_off else "stop")

    def _refusal(self, response: httpx.Response, chat: bool) -> InputError:
        if response.status_code in (401, 403):
            advice = f"Put a key that it accepts in {KEY_VARIABLES[0]}."
        else:
            advice = f"Check the address, and that it serves the model '{self._model}'."
            advice += "" if chat else " A server that offers only chat needs chat turned on."
        return InputError(f"{response.url} answered {self._describe(response)}. {advice}")

    def _describe(self, response: httpx.Response) -> str:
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


def _retry_after(response: httpx.Response) -> float:
    try:
        return min(max(0.0, float(response.headers.get("Retry-After", 0))), LONGEST_PAUSE)
    except ValueError:
        return 0.0
