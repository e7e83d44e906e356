import os
import time
from functools import partial

import pytest

from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.jobs import Failure, open_executor, run_jobs


def test_a_job_that_fails_or_kills_its_worker_costs_no_other():
    crash, fail, good = partial(os._exit, 1), partial(int, "x"), partial(abs, -3)
    with open_executor(1, None) as executor:
        outcomes = dict(run_jobs(executor, [crash, fail, good]))
    assert outcomes[crash] == Failure("its worker was killed or crashed")
    assert outcomes[fail].reason.startswith("ValueError: invalid literal")
    assert outcomes[good] == 3


def test_two_jobs_run_at_once_and_an_interruption_ends_them():
    with pytest.raises(KeyboardInterrupt), open_executor(2, None) as executor:
        endless = executor.submit(time.sleep, 3600)
        worker = executor.submit(os.getpid).result()
        raise KeyboardInterrupt
    assert isinstance(endless.exception(), ChildProcessError)
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_jobs_and_a_scheduler_exclude_each_other():
    with pytest.raises(OptionError, match="not both"), open_executor(2, "tcp://127.0.0.1:1"):
        pass
