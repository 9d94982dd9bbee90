import threading

from pyannote_birelnet.api.prefetch import prefetch


def test_the_next_item_loads_in_the_background_until_the_generator_is_closed():
    started = [threading.Event() for _ in range(3)]

    def load(index, progress):
        started[index].set()
        while index:
            progress(0, 1)
        return "first"

    items = prefetch(load, range(3))
    assert next(items).result(lambda *_: None) == "first"
    assert started[1].wait(10)
    items.close()
    assert not started[2].is_set()
