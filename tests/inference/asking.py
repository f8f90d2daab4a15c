"""Ask a test's server for completions."""

from cruxtune.inference.endpoint import EndpointGenerator
from cruxtune.inference.generator import Prompt, Sampling
from tests.inference.servers import scripted_server


def generate(address, prompts=(Prompt("x"),), sampling=Sampling(), **options):  # noqa: B008
    return dict(EndpointGenerator(address, "served", **options).generate(prompts, sampling))


def ask_once(respond, *, chat=True, sampling=Sampling(), **options):  # noqa: B008
    """One prompt's completion from a scripted server, and the requests that it took."""
    with scripted_server(respond) as (address, requests):
        [[found]] = generate(address, [Prompt("x", chat=chat)], sampling, **options).values()
    return found, [request.json for request in requests]
