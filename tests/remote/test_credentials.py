import json
import traceback

import pytest

import tfrcodec as tfr
from tests.remote.data import content
from tfrcodec.storage import display_name, resolve


def shown(call):
    """All that a traceback prints of the call's error."""
    with pytest.raises((OSError, ValueError)) as caught:
        call()
    return "".join(traceback.format_exception(caught.value)) + repr(caught.value)


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://me:word@host/a?signature=x#y", "https://host/a"),
        ("https://token@host:8080/a@10", "https://host:8080/a@10"),
        ("https://host:8080/a@10", "https://host:8080/a@10"),
        ("https://host?user=me@there", "https://host"),
        ("az://container/a?sv=2024&sig=word", "az://container/a"),
        ("s3://id:wo/rd@bucket/a@10", "s3://bucket/a@10"),
        ("s3://bucket/a-?@10", "s3://bucket/a-?@10"),
        ("zip://a::sftp://me:wo@rd@host/b.zip", "zip://a::sftp://host/b.zip"),
    ],
)
def test_a_url_is_shown_without_its_credentials(url, name):
    assert display_name(url) == name


@pytest.mark.parametrize("failure", ["refused", "broken", "cut", "absent", "damaged", "misfit", "redirects"])
@pytest.mark.parametrize("read", [tfr.read, tfr.Dataset])
def test_no_error_from_the_web_shows_a_password_or_signature(web, site, failure, read):
    if failure != "absent":
        site.put("a", content(range(9))[: -1 if failure == "damaged" else None])
    url = site.url.replace("//", "//me:dummy-word@") + "/a?signature=dummy-signed"

    def status(handler):
        if failure == "redirects":  # the client's own error then quotes the URL
            handler.send_response(302)
            handler.send_header("Location", handler.path)
            handler.send_header("Content-Length", "0")
            handler.end_headers()
            raise ConnectionAbortedError
        return {"refused": 403, "broken": 500}.get(failure)

    web.status = status
    if failure == "cut":
        web.cut = lambda start, stop: 20
    text = shown(lambda: read(url, {"n": tfr.Fixed("bytes")})[0])
    assert f"{site.url}/a" in text
    assert "dummy-" not in text


@pytest.mark.parametrize("call", [tfr.read, lambda url, **options: tfr.write(url, [{"n": 1}], **options)])
def test_no_error_from_s3_shows_a_key(s3, bucket, call):
    s3.fault = lambda request: "refuse"
    text = shown(lambda: call(f"{bucket.url}/a", **bucket.options))
    assert f"{bucket.url}/a" in text
    assert "dummy-" not in text


def test_no_repr_or_saved_state_shows_a_credential(bucket, site):
    signed = site.put("a", content(range(9))) + "?signature=dummy-signed"
    for url, options in [(bucket.put("a", content(range(9))), bucket.options), (signed, {})]:
        dataset = tfr.Dataset(url, **options)
        batches = dataset.batches(2, shuffle=True, seed=1)
        next(batches)
        things = [
            dataset,
            batches,
            resolve(url, **options),
            tfr.verify(url, **options),
            tfr.stats(url, **options),
        ]
        assert "dummy-" not in repr(things) + json.dumps(batches.state_dict())
