"""When the package takes effect, and what it tells. Each test starts a Python of its own."""

import json
import os
import subprocess
import sys

import pytest

PRODUCT = "import dpnp; print(float((dpnp.ones((3, 3)) @ dpnp.ones((3, 3)))[0, 0]))"


def python(code, **variables):
    command = [sys.executable, "-c", f"import ferrule_dpnp; ferrule_dpnp.install()\n{code}"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_nothing_is_imported_until_dpnp_is():
    code = """import sys
before = set(sys.modules)
import ferrule_dpnp
ferrule_dpnp.install()
ferrule_dpnp.install()
print(set(sys.modules) - before, len(sys.meta_path))"""
    home = os.path.dirname(os.path.dirname(sys.modules["ferrule_dpnp"].__file__))
    command = [sys.executable, "-S", "-c", code]
    output = subprocess.check_output(command, env={"PYTHONPATH": home}, text=True)
    assert output == "{'ferrule_dpnp'} 4\n"


def test_it_outlasts_a_search_for_dpnp():
    run = python(f"import importlib.util; importlib.util.find_spec('dpnp'); {PRODUCT}")
    assert run.stdout == "3.0\n"


def test_a_variable_turns_it_off():
    assert "oneapi::mkl" in python(PRODUCT, FERRULE_DPNP=" OFF").stderr


def test_a_misspelt_variable_is_named():
    run = python(PRODUCT, FERRULE_DPNP="of")
    assert run.stdout == "3.0\n" and "FERRULE_DPNP is 'of'" in run.stderr


def test_another_release_is_told_of_once_and_left_alone(tmp_path):
    (tmp_path / "dpnp.py").write_text("__version__ = '0.99.0'")
    code = f"""import importlib, sys
sys.path.insert(0, {str(tmp_path)!r})
importlib.reload(importlib.import_module('dpnp'))
print('ferrule_dpnp._blas' in sys.modules)"""
    run = python(code, FERRULE_DPNP="on")
    assert (run.stdout, run.stderr.count("knows dpnp 0.20.0, not 0.99.0")) == ("False\n", 1)


@pytest.mark.parametrize(
    "mode, product", [("on", "products by "), ("host", "products on the host")]
)
def test_each_route_is_counted_for_the_summary(tmp_path, mode, product):
    code = f"{PRODUCT}; dpnp.linalg.inv(dpnp.tile(dpnp.eye(2), (50, 1, 1)))"
    python(code, FERRULE_DPNP=mode, _FERRULE_TOTALS=str(tmp_path / "totals"))
    lines = (tmp_path / "totals").read_text().splitlines()
    routes = sorted({route for line in lines for route in json.loads(line).get("routines", ())})
    assert len(routes) == 2 and routes[1].startswith(product), routes
    assert routes[0] == "batches of small matrices on the host"


def test_a_cpu_is_left_to_dpnp(tmp_path):
    code = """import dpctl, dpnp
if dpctl.has_cpu_devices():
    a = dpnp.eye(2, device="cpu")
    print(dpnp.fft.ifft(dpnp.linalg.inv(a @ (2 * a))).real.tolist())"""
    run = python(code, FERRULE_DPNP="host", _FERRULE_TOTALS=str(tmp_path / "totals"))
    if not run.stdout and run.returncode == 0:
        pytest.skip("no CPU device is listed")
    assert run.stdout == "[[0.25, 0.25], [0.25, -0.25]]\n", run.stderr
    assert "on the host" not in (tmp_path / "totals").read_text()


def test_a_worker_process_has_it_too():
    code = """import dpnp, multiprocessing
dpnp.ones(1)
with multiprocessing.get_context("spawn").Pool(1) as pool:
    print(pool.apply(eval, ["float(__import__('dpnp').linalg.det(__import__('dpnp').eye(2)))"]))"""
    assert python(code).stdout == "1.0\n"
