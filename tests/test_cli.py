import json
import re
import shutil
import subprocess
import sys

import pytest

from helpers import radseek, serving, until
from radseek.errors import InputError
from radseek_cli.sample import QUERY_IMAGE, TABLE
from radseek_service.server import reserve
from radseek_service.settings import Settings


def test_help_lists_the_commands_and_loads_nothing_heavy():
    assert {"demo", "up", "train", "evaluate", "index", "serve", "search"} <= set(radseek("--help").stdout.split())
    program = "import sys, radseek_cli.main; sys.exit(len({'torch', 'numpy', 'fastapi'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_evaluate_prints_both_directions_with_pool_and_chance(sample, model):
    figures = json.loads(radseek("evaluate", sample / TABLE, "--model", model.folder, "--json").stdout)
    table = radseek("evaluate", sample / TABLE, "--model", model.folder).stdout
    for name in ("image_to_text", "text_to_image"):
        pool, ours, low, _, chance = figures[name].values()
        assert re.search(
            rf"{name.replace('_', ' ')} +{pool} .* {ours['mrr']} \({low['mrr']}-.*\n.* {chance['mrr']} ", table
        )


def test_search_prints_json_or_a_list(index, sample):
    files = [sample / "images/0007.dcm", sample / "images/0007.dcm"]
    found = radseek("search", "--image", *files, "--index", index, "--among", "image", "-k", 2, "--json")
    assert [hit["rank"] for hit in json.loads(found.stdout)["results"]] == [1, 2]
    assert json.loads(found.stdout)["results"][0]["study_id"] == "0007"
    assert re.search(
        r"\n +1  0\.\d+  \d{4} .*\n.*affirms", radseek("search", "--text", "- nodule", "--index", index).stdout
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train gone.csv --out {tmp}/m", "gone.csv does not exist"),
        ("train gone.csv --out {tmp}/m --recipe fast", "There is no recipe fast"),
        ("index gone.csv --model {tmp} --out {tmp}/i", "not a Radseek model"),
        ("serve {tmp} --port 0", "not a Radseek index"),
        ("search --text x", "either --index"),
        ("search --text x --index {index} -k 0", "k: "),
        ("search --image gone.dcm --index {index}", "gone.dcm: The file does not exist"),
        ("search --txet x", "--txet"),
    ],
)
def test_errors_have_no_traceback(index, tmp_path, arguments, cause):
    result = radseek(*(word.format(tmp=tmp_path, index=index) for word in arguments.split()))
    assert result.returncode != 0
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert not result.stdout


def test_no_listening_beyond_loopback_without_a_key():
    with pytest.raises(InputError, match="RADSEEK_API_KEY"):
        reserve("0.0.0.0", 0, Settings())


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_demo_says_that_it_is_synthetic_and_its_curl_lines_work(recipe, tmp_path):
    with serving("demo", "--dir", tmp_path / "a demo", "--recipe", recipe) as http:
        until(lambda: "Ctrl-C" in http.said())
        lines = re.findall(r"(?m)^  (curl .*)", http.said())
        image, text, rebuild = (json.loads(subprocess.check_output(line, shell=True)) for line in lines)
        assert "synthetic" in http.said()
        assert "R@10" not in http.said()
    assert "left" in image["results"][0]["report"]
    assert "right upper" in text["results"][0]["report"]
    assert rebuild["state"] == "running"


def test_up_evaluates_and_serves_and_a_second_run_keeps_the_model(recipe, sample, tmp_path):
    command = ("up", sample / TABLE, "--dir", tmp_path, "--recipe", recipe)
    with serving(*command) as http:
        assert "R@10" in until(lambda: "Ctrl-C" in http.said() and http.said())
    with serving(*command, RADSEEK_API_KEY="secret") as http:
        arguments = ("search", "--image", sample / QUERY_IMAGE, "--url", http.base_url, "--json")
        assert len(json.loads(radseek(*arguments, RADSEEK_API_KEY="secret").stdout)["results"]) == 10
        assert "Keeping the model" in http.said()
        assert "secret" not in http.said()
