import time


def time_call(function, *arguments):
    """Return the seconds that a call takes, and its result."""
    start_time = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start_time, result
