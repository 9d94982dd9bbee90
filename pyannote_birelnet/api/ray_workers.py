"""Workers that are Ray actors. Ray is an optional dependency, and is imported on use."""

import logging
import os
import secrets
import signal
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pyannote_birelnet.api.processing import Task
from pyannote_birelnet.api.worker_state import WorkerConfig, WorkerReply, WorkerState
from pyannote_birelnet.errors import BirelnetError

LOCAL_ADDRESS = "local"
# Ray reads this when it is imported. With "0" it uses the loopback interface, on Linux too.
MULTI_NODE_VARIABLE = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"


class RayWorker:
    """An actor with one CPU core, and with one GPU if `use_gpu`."""

    def __init__(self, get_config_reference: Callable[[], Any], use_gpu: bool) -> None:
        from ray import exceptions

        self.crash_errors: tuple[type[BaseException], ...] = (
            exceptions.RayActorError,
            exceptions.OutOfMemoryError,
        )
        self.get_config_reference = get_config_reference
        self.use_gpu = use_gpu
        self.actor: Any = None

    def submit(self, task: Task) -> Future[WorkerReply]:
        import ray

        if self.actor is None:
            actor_class: Any = ray.remote(num_cpus=1, num_gpus=int(self.use_gpu))(WorkerState)
            device = "cuda" if self.use_gpu else "cpu"
            self.actor = actor_class.remote(self.get_config_reference(), device)
        # An actor has its own working directory.
        if task.audio.waveform is None:
            task = replace(task, audio=replace(task.audio, path=Path(task.audio.source)))
        if task.transcript:
            task = replace(task, transcript=task.transcript.absolute())
        return self.actor.run_task.remote(task).future()

    def stop(self) -> None:
        import ray

        if self.actor is not None:
            ray.kill(self.actor)
        self.actor = None


@contextmanager
def connect_to_ray(
    address: str, get_config: Callable[[], WorkerConfig], jobs: int | str | None, device_type: str
) -> Iterator[list[RayWorker]]:
    """Yield one worker for each GPU of the cluster or, without any, for each CPU core.

    Args:
        jobs: An upper bound on the number of workers.
        device_type: The caller's. A local cluster uses GPUs only if this is "cuda".
    """
    is_local = address == LOCAL_ADDRESS
    try:
        with _set_environment({MULTI_NODE_VARIABLE: "0"} if is_local else {}):
            import ray
    except ImportError as error:
        raise BirelnetError("ray needs an extra: pip install 'pyannote-birelnet[ray]'") from error

    with ExitStack() as stack:
        if not ray.is_initialized():
            stack.callback(ray.shutdown)
            try:
                if is_local:
                    stack.enter_context(_start_local_cluster(device_type))
                else:
                    _initialize_ray(address)
            except Exception as error:  # Ray raises a bare Exception on a timeout
                cause = " ".join(str(error).split())
                raise BirelnetError(f"cannot use the Ray cluster {address!r}: {cause}") from error
        elif address != "auto":
            raise BirelnetError(f"Ray is already connected, so ray must be 'auto', got {address!r}")
        resources = ray.cluster_resources()
        gpu_count = int(resources.get("GPU", 0))
        capacity = max(1, gpu_count or int(resources.get("CPU", 0)))
        worker_count = capacity if jobs in (None, "auto") else min(capacity, int(jobs or 1))
        get_config_reference = cache(lambda: ray.put(get_config()))
        yield [RayWorker(get_config_reference, gpu_count > 0) for _ in range(worker_count)]


def _initialize_ray(address: str, **options: Any) -> None:
    """Call `ray.init`, and restore the host's SIGTERM handler, which it replaces."""
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    finally:
        if handler is not None and signal.getsignal(signal.SIGTERM) is not handler:
            signal.signal(signal.SIGTERM, handler)


@contextmanager
def _start_local_cluster(device_type: str) -> Iterator[None]:
    """Start a cluster that listens on the loopback interface and contacts no other host."""
    import ray
    from ray._private import ray_constants

    if ray_constants.ENABLE_RAY_CLUSTER:
        raise BirelnetError(
            f"ray was imported without {MULTI_NODE_VARIABLE}=0, so it would listen on the network; "
            "set that variable, or call ray.init() and pass ray='auto'"
        )
    home_variables = ("HOME", "USERPROFILE")
    worker_environment = dict.fromkeys(home_variables, str(Path.home()))
    token = os.environ.get("RAY_AUTH_TOKEN") or _generate_token()
    with TemporaryDirectory() as home, _set_environment({"RAY_AUTH_TOKEN": token}):
        # Even with usage statistics off, the head node queries cloud metadata services to name its
        # provider, unless this file is in its home directory.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = {
            **dict.fromkeys(home_variables, home),
            MULTI_NODE_VARIABLE: "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        with _set_environment(environment):
            _initialize_ray(
                LOCAL_ADDRESS,
                num_gpus=None if device_type == "cuda" else 0,
                include_dashboard=False,
                runtime_env={"env_vars": worker_environment},
            )
        try:
            yield
        finally:
            ray.shutdown()


@cache
def _generate_token() -> str:
    """Return the local cluster's authentication token, which Ray reads once in a process."""
    return secrets.token_hex(32)


@contextmanager
def _set_environment(variables: Mapping[str, str]) -> Iterator[None]:
    previous = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in previous.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
