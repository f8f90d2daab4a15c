"""What is refused before a teacher is asked, and how `plan` and `submit` place its work."""

import re

import pytest

import cruxtune
from cruxtune.core.config.load import dump_config, load_config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.slurm.job import _work
from tests.chat_models import save_chat_model
from tests.inference.servers import completion, scripted_server
from tests.teacher.scripted import ScriptedTeacher
from tests.tiny_run import write_tiny_config
from tests.train.runs import save_model

SERVED = ["train.prompt=reasoning", "teacher.model=sage", "teacher.endpoint=http://localhost:1"]
FEW = {"train.prompt": "reasoning", "data.functions": 5, "data.inputs": 1, "teacher.items": 2}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("teacher.model=null", "needs teacher.model"),
        ("train.prompt=trace", "only for train.prompt=reasoning"),
        ("split.leak_rate=0.1", "never shown those"),
        ("plant.share=0.1", "never shown those"),
        ("teacher.temperature=0", "Set teacher.attempts=1"),
        ("teacher.endpoint=http://me:s3cret@localhost:1/v1", "Put the key in CRUXTUNE_API_KEY"),
        ("teacher.endpoint=http://localhost:1/v1?key=s3cret", "Put the key in CRUXTUNE_API_KEY"),
        ("teacher.add_fields.api_key=s3cret", "Put the key in CRUXTUNE_API_KEY"),
    ],
)
def test_a_config_that_cannot_work_is_refused_without_showing_a_key(override, message):
    with pytest.raises(InputError, match=message) as refusal:
        load_config("quickstart", [*SERVED, override])
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "override", ["add_fields.api_key=unused", "endpoint=http://me:unused@localhost:1/v1?version=1"]
)
def test_a_recipe_is_not_held_to_that_since_stored_configs_must_load(tmp_path, override):
    config = load_config("quickstart", [f"data.recipe.{override}"])
    (tmp_path / "config.yaml").write_text(dump_config(config))
    assert "unused" in load_config(tmp_path / "config.yaml").data.recipe.model_dump_json()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_chat_model(tmp_path_factory.mktemp("model"))


@pytest.mark.slow
def test_a_teacher_that_never_replied_can_be_corrected_in_the_same_folder(tmp_path, model):
    out = tmp_path / "run"
    teacher = ScriptedTeacher(out)

    def respond(request):
        if request.json["model"] != "sage":
            return 404, {"error": "no such model"}
        # A base model goes on from the prompt's [THOUGHT].
        message = teacher(request)[1]["choices"][0]["message"]
        return completion(message["content"].removeprefix("[THOUGHT]\n"))

    with scripted_server(respond) as (address, requests):
        served = {"teacher.endpoint": address, "teacher.chat": False}
        config = write_tiny_config(tmp_path, model, **FEW, **served)
        with pytest.raises(InputError, match="serves the model 'saga'"):
            cruxtune.run(config, out, overrides=["teacher.model=saga"], until="teacher")
        cruxtune.run(config, out, overrides=["teacher.model=sage"], until="teacher")
    assert requests[-1].json["prompt"].endswith("[/PYTHON]\n[THOUGHT]\n")
    summary = read_json(RunFolder(out).teacher_summary)
    assert (summary["asked"], summary["replies"], summary["kept"]) == (2, 4, 4)
    assert read_json(out / "provenance.json")["settings"]["teacher.model"] == "sage"


@pytest.mark.slow
def test_a_local_teacher_that_is_always_cut_off_is_counted_and_not_trained_on(tmp_path, model):
    local = {"teacher.model": str(model), "teacher.max_new_tokens": 2, "teacher.thinking": True}
    config, folder = write_tiny_config(tmp_path, model, **FEW, **local), RunFolder(tmp_path / "run")
    save_model(tmp_path / "base")
    with pytest.raises(InputError, match=r"Set teacher\.chat=false"):
        cruxtune.run(config, folder.root, overrides=[f"teacher.model={tmp_path / 'base'}"])
    assert not folder.root.exists()
    cruxtune.run(config, folder.root, until="decontam")
    _work("teacher", folder, 1, 2)
    with pytest.raises(InputError, match=r"can be trained on: cut_off 8\."):
        _work("verify", folder)
    assert read_json(folder.teacher_summary)["yield"] == 0
    assert not folder.train.exists()


def option(script, name):
    found = re.search(rf"^#SBATCH --{name}=(.*)$", script.read_text(), re.MULTILINE)
    return found and found[1]


@pytest.mark.parametrize(("endpoint", "gres"), [("null", "gpu:1"), ("http://localhost:1", None)])
def test_a_study_asks_its_teacher_once_in_a_job_array(tmp_path, model, endpoint, gres):
    arms = {"taught": {"train.prompt": "reasoning", "teacher.model": str(model)}, "direct": {}}
    config = write_tiny_config(tmp_path, model, grid={"arm": arms, "seed": [0, 1]})
    overrides = [
        f"teacher.endpoint={endpoint}",
        "cluster.gpus_per_node=2",
        "cluster.teacher_jobs=3",
    ]
    jobs = cruxtune.submit(config, tmp_path / "study", overrides=overrides, dry_run=True)
    scripts = {job.name: job.script for job in jobs}
    assert list(scripts)[2:6] == ["decontam", "teacher", "verify", "encode"]
    assert option(scripts["teacher"], "array").startswith("0-2%")
    assert (option(scripts["teacher"], "gres"), option(scripts["verify"], "gres")) == (gres, None)
    assert len({path.resolve() for path in tmp_path.glob("study/runs/*/teacher")}) == 1

    study = cruxtune.plan(config, overrides=overrides)
    plans = list(study.runs.values())
    assert [plan.teacher_gpu_hours > 0 for plan in plans] == [bool(gres)] * 2 + [False] * 2
    once = sum(plan.gpu_hours for plan in plans) - plans[0].teacher_gpu_hours
    assert study.gpu_hours == pytest.approx(once)
    # A fifth of 40 functions is held out. Each has two inputs, and there are two tasks.
    assert "128 questions, and so writes at most 256 replies" in " ".join(plans[0].assumptions)
