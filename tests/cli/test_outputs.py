"""The commands lose nothing: no input, no earlier output, and no time after Ctrl-C."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bulletmovers.cli.main import main
from bulletmovers.core.files import write_whole

LOG, POINTS = "time,x\n0,0\n0.05,0\n0.1,0\n", "x,y\n0,0\n1,0\n"
COMMAND = [sys.executable, "-B", "-m", "bulletmovers"]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses its limits and /proc")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"a.csv": LOG, "b.csv": LOG, "log.png": LOG, "points.csv": POINTS}.items():
        Path(name).write_text(text)
    os.link("a.csv", "alias.gif")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ride a.csv --gif a.csv", "also an input"),
        ("ride a.csv --gif alias.gif", "also an input"),
        ("ride log.png --plot ./log.png", "also an input"),
        ("plan points.csv --speed 1 --out points.csv", "also an input"),
        ("ride --gif a.csv b.csv", "must end in .gif"),
        ("ride --html a.csv b.csv", "must end in .html"),
        ("ride --plot a.csv b.csv", "must end in .png"),
        ("demo --gif a.csv", "must end in .gif"),
        ("plan points.csv --speed 1 --out log.png", "must end in .csv"),
    ],
)
def test_an_output_is_no_input_and_has_the_suffix_of_its_kind(line, cause, capsys):
    before = contents()
    assert main(line.split()) == 2
    assert cause in capsys.readouterr().err
    assert contents() == before


@pytest.mark.sweep(0)
@on_linux
@pytest.mark.parametrize(("option", "name"), [("--out", "b.csv"), ("--html", "b.html"), ("--plot", "b.png")])
def test_a_full_disk_leaves_the_old_file(option, name):
    import resource

    Path(name).write_text("an earlier result")
    before = contents()
    done = subprocess.run(
        [*COMMAND, "plan", "points.csv", "--speed", "1", option, name],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)),
    )
    assert (done.returncode, contents()) == (2, before)
    assert f"{name}: File too large" in done.stderr


@on_linux
def test_a_file_is_written_through_a_link_and_keeps_its_mode():
    Path("b.csv").chmod(0o600)
    Path("latest.csv").symlink_to("b.csv")
    write_whole(Path("latest.csv"), lambda draft: draft.write_text("new"))
    assert (Path("b.csv").read_text(), Path("b.csv").stat().st_mode & 0o777) == ("new", 0o600)


@pytest.mark.parametrize("name", ["logs/rate=100.csv", "rate=100", "my  frame=2 run.csv"])
@pytest.mark.parametrize("others", [[], ["a.csv"]])
def test_an_error_names_a_file_as_it_was_typed(name, others, capsys):
    assert main(["ride", name, *others]) == 2
    assert "".join(capsys.readouterr()).count(name) == 1 + len(others)


def busy_workers(pid):
    """Those that have used 2 s of the processor, and so are past their imports."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [c for c in children if int(Path(f"/proc/{c}/stat").read_text().split(")")[-1].split()[11]) > 200]


@pytest.mark.sweep(0)
@on_linux
def test_ctrl_c_ends_a_table_and_its_workers():
    Path("hours.csv").write_text("time_s,x\n" + "".join(f"{k},{0.01 * (k % 2)}\n" for k in range(7200)))
    with subprocess.Popen(
        [*COMMAND, "ride", "hours.csv", "--jobs", "2", "--friction", "0.2", "0.3", "0.4", "0.5"],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while len(workers := busy_workers(process.pid)) < 2:
                time.sleep(0.1)
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
            assert process.wait(timeout=30) == 130
            assert b"Traceback" not in process.stderr.read()
            assert not any(Path(f"/proc/{worker}").exists() for worker in workers)
        finally:
            process.kill()
