import threading

import pytest

from hedgerow.core import threads
from hedgerow.core.errors import collected_notes, note
from hedgerow.core.threads import overlapped


@pytest.mark.parametrize("count", [0, 1, 2, 9])
@pytest.mark.parametrize("workers", [1, 2])
def test_overlapped_work_keeps_its_order_and_its_notes(count, workers):
    def work(item):
        note(f"item {item}")
        return -item

    with collected_notes() as notes:
        assert list(overlapped(work, range(count), workers)) == [-item for item in range(count)]
    assert list(notes) == [f"item {item}" for item in range(count)]


def test_work_goes_on_while_the_next_item_is_fetched_and_few_wait(monkeypatch):
    monkeypatch.setattr(threads, "_QUICK_SECONDS", 1e9)
    fetched = [threading.Event() for _ in range(20)]

    def items():
        for item, event in enumerate(fetched):
            event.set()
            yield item

    for item, saw_next in overlapped(lambda item: (item, not 0 < item < 19 or fetched[item + 1].wait(30)), items(), 2):
        assert saw_next
        assert sum(event.is_set() for event in fetched) <= item + 3


@pytest.mark.parametrize(("workers", "seconds"), [(1, 1e9), (2, 0)])
def test_slow_work_and_that_of_one_thread_stay_on_the_caller(monkeypatch, workers, seconds):
    monkeypatch.setattr(threads, "_QUICK_SECONDS", seconds)
    assert set(overlapped(lambda _: threading.get_ident(), range(5), workers)) == {threading.get_ident()}


def test_an_error_in_a_later_item_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(overlapped(lambda item: 1 / (item - 4), range(9), 2))
