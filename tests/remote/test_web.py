import os
import subprocess
import sys
from itertools import count

import pytest

import tfrcodec as tfr
from tests.core import wire
from tests.remote.data import content, large, numbers
from tfrcodec.storage import resolve

RECORD = len(content([1]))


def test_a_file_is_one_download_after_one_look(web, site):
    assert numbers(site.put("a", large(200)), site) == list(range(200))
    assert [request.range for request in web.requests] == ["bytes=0-0", "bytes=0-"]


@pytest.mark.parametrize("compression", wire.COMPRESSIONS)
@pytest.mark.parametrize(
    ("ranges", "framing"), [(True, "length"), (True, "close"), (False, "length"), (False, "chunked")]
)
def test_a_reply_that_is_cut_is_taken_up_again(web, site, compression, ranges, framing):
    url, replies = site.put("a", content(range(100), compression)), count()
    web.ranges, web.framing = ranges, framing
    web.cut = lambda start, stop: start + 5 * RECORD if next(replies) < 3 else stop
    assert numbers(url, site) == list(range(100))
    assert len(web.requests) == 4


@pytest.mark.parametrize("on_corrupt", ["raise", "skip"])
@pytest.mark.parametrize(("ranges", "framing"), [(True, "length"), (True, "close"), (False, "chunked")])
def test_a_cut_between_two_records_is_never_the_end(web, site, ranges, framing, on_corrupt):
    url = site.put("a", content(range(100)))
    web.ranges, web.framing, web.cut = ranges, framing, lambda start, stop: 5 * RECORD
    with pytest.raises(OSError, match=url):
        tfr.count(url, on_corrupt=on_corrupt)
    assert len(web.requests) < 10


def test_a_server_that_marks_no_end_is_refused(web, site):
    web.ranges, web.framing = False, "close"
    with pytest.raises(tfr.TFRecordError, match="Download"):
        tfr.read(site.put("a", content([1])))


def test_a_server_without_ranges_never_gives_the_wrong_bytes(web, site):
    web.ranges = False
    [file] = resolve(site.put("a", content(range(100))))
    with pytest.raises(tfr.TFRecordError, match="random access"):
        file.read_ranges([RECORD], [RECORD])


def test_a_file_replaced_between_two_replies_is_an_error(web, site):
    url = site.put("a", large(10))

    def cut_and_replace(start, stop):
        if stop > 1:
            site.put("a", large(10, seed=1))
        return start + len(large(1))

    web.cut = cut_and_replace
    with pytest.raises(tfr.TFRecordError, match="changed"):
        tfr.count(url)


def test_a_busy_server_is_asked_again(web, site):
    replies = count()
    web.status = lambda handler: 503 if next(replies) % 2 == 0 else None
    assert numbers(site.put("a", content([1])), site) == [1]


def test_a_refusal_is_not_taken_for_an_absent_file(web, site):
    web.status = lambda handler: 403
    with pytest.raises(PermissionError, match="403"):
        tfr.read(site.put("a", content([1])))
    assert len(web.requests) == 1


def test_shards_are_found_without_a_listing_and_share_the_query(web, site):
    web.listings = False
    web.status = lambda handler: None if handler.path.endswith("?sig=a%2Fb*") else 403
    for n in range(3):
        site.put(f"a-0000{n}-of-00003", content([n]))
    assert numbers(f"{site.url}/a@3?sig=a%2Fb*", site) == [0, 1, 2]


def test_headers_come_from_storage_options(web, site):
    web.status = lambda handler: None if handler.headers["Authorization"] == "Bearer dummy" else 401
    options = {"headers": {"Authorization": "Bearer dummy"}}
    assert tfr.count(site.put("a", content([1])), storage_options=options) == 1


def test_a_login_page_is_called_one(site):
    with pytest.raises(tfr.TFRecordError, match="web page"):
        tfr.read(site.put("a.html", b"<!DOCTYPE html><p>Sign in</p>"))


def test_a_web_address_is_not_written_to(web, site):
    with pytest.raises(tfr.TFRecordError, match="cannot be written"):
        tfr.write(f"{site.url}/a", [{"n": 1}])
    assert web.requests == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork on this system")
def test_a_download_goes_on_in_a_fork_and_may_be_left_unfinished_at_exit(site):
    script = """if True:
        import os, signal, sys, tfrcodec as tfr
        records = tfr.read_records(sys.argv[1])
        next(records)
        if not os.fork():
            signal.alarm(20)
            print(1 + len(list(records)), flush=True)
            os._exit(0)
        os.wait()
        next(records)
    """
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script, site.put("a", large(200))]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.stdout, result.stderr) == ("200\n", "")
