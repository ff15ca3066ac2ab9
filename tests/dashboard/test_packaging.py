import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_has_the_pages_files(tmp_path):
    subprocess.run(["uv", "build", "--quiet", "--offline", "--wheel", f"--out-dir={tmp_path}"], cwd=ROOT, check=True)
    source = ROOT / "functions"
    files = {str(path.relative_to(source)) for path in source.glob("ebbtide/dashboard/**/*.*") if path.suffix != ".pyc"}
    assert {"ebbtide/dashboard/static/live.js", "ebbtide/dashboard/templates/stack/log.html"} <= files
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert files <= set(wheel.namelist())


def test_no_lambda_handler_imports_the_page():
    handlers = [f"ebbtide.hosts.aws.{path.stem}" for path in ROOT.glob("functions/ebbtide/hosts/aws/[a-z]*.py")]
    code = f"import sys, {', '.join(handlers)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ebbtide.hosts.aws.stack" in loaded
    assert not {"ebbtide.dashboard", "jinja2"} & set(loaded)
