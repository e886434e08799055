import io
import threading
import time
from functools import partial
from itertools import count

import av
import pytest
from clips import number_of
from driving import wait_for
from fastapi.testclient import TestClient

from momentlab import MomentlabError, Workspace, limits
from momentlab.storage.reading_sql import check_only_reads
from momentlab.web import slow_answer
from momentlab.web.server import make_app, serve

TOKEN = "a secret of the tests"


@pytest.fixture
def client(workspace):
    return TestClient(make_app(Workspace(workspace)), "http://localhost")


def test_every_route_is_described(client):
    described = client.get("/openapi.json").json()["paths"]
    assert {"/api/search", "/api/corrections", "/api/sql", "/api/media"} <= described.keys()
    assert all(route["description"] for routes in described.values() for route in routes.values())


def test_other_hosts_and_other_sites_are_refused(client, workspace):
    [label] = client.get("/api/review", params={"most": 1}).json()["labels"]
    verdict = {"label_id": label["label_id"], "revision": 0, "verdict": "rejected"}
    for headers in (
        {"Host": "elsewhere.test"},
        {"Host": "localhost.elsewhere.test"},
        {"Origin": "http://elsewhere.test"},
        {"Origin": "http://localhost:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert client.get("/api/library", headers=headers).status_code == 403
        assert client.post("/api/corrections", json=verdict, headers=headers).status_code == 403
    assert client.post("/api/corrections", data=verdict).status_code == 415
    assert not (workspace / "corrections.jsonl").exists()
    assert client.get("/search?q=a", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200  # A link.
    own = {"Origin": "http://localhost"}
    assert [client.post("/api/corrections", json=verdict, headers=own).status_code for _ in "12"] == [
        200,
        409,
    ]


def test_listening_elsewhere_needs_a_token(workspace, monkeypatch):
    monkeypatch.delenv("MOMENTLAB_TOKEN", raising=False)
    with pytest.raises(MomentlabError, match="MOMENTLAB_TOKEN"):
        serve(Workspace(workspace), "a-name.test", 0)
    client = TestClient(make_app(Workspace(workspace), TOKEN), "http://a-name.test")
    assert [client.get(path).status_code for path in ("/", "/api/library", "/?token=wrong")] == [401] * 3
    assert client.get("/api/library", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert client.get("/", params={"token": TOKEN}).url.query == b""
    assert client.get("/api/library").json()["videos"] == 3


def test_only_the_librarys_videos_are_served(client, workspace):
    (workspace / "videos/notes.txt").write_text("private")
    for name in ("notes.txt", "../params.yaml", str(workspace / "params.yaml")):
        assert client.get("/api/media", params={"video": name}).status_code == 400
    part = client.get("/api/media", params={"video": "a.mp4"}, headers={"Range": "bytes=4-7"})
    assert (part.status_code, part.content) == (206, b"ftyp")
    converted = client.get(client.get("/api/playback", params={"video": "more/c.mkv"}).json()["url"])
    with av.open(io.BytesIO(converted.content)) as clip:
        assert [number_of(frame.to_image()) for frame in clip.decode(video=0)] == [*range(60)]


def test_a_search_is_filtered_and_its_results_are_handed_on(client):
    question = {"q": "a dog", "closest": True, "top": 1, "folder": "more", "without": ["a cat", "snow"]}
    [result] = client.get("/api/search", params=question).json()
    assert (result["video"], result["query"]) == ("more/c.mkv", "a dog")
    writing = {"where": "exists (from query('select 1'))"}
    assert "only reads" in client.get("/api/search", params=question | writing).json()["detail"]

    def download(form, **changes):
        results = [result | {"start_seconds": 2, "end_seconds": 3} | changes]
        return client.post("/api/download", json={"format": form, "padding_seconds": 1, "results": results})

    with av.open(io.BytesIO(download("mp4").content)) as reel:
        assert reel.duration / av.time_base == pytest.approx(3, abs=0.1)
    timeline = download("edl")
    assert timeline.headers["content-disposition"] == 'attachment; filename="results.edl"'
    assert "c.mkv" in timeline.text
    assert download("mp4", video="../params.yaml").status_code == 400
    assert download("otio", end_seconds=1).status_code == 400


def test_only_sql_that_reads_is_let_through():
    for query in (
        "/* é; */ (SELECT 'copy; é', \"copy\") ; -- copy",
        "with v as (from videos) pivot v on status",
        "explain analyze pivot videos on status",
        "explain (analyze, format json) from videos",
        "explain (select query from labels)",
    ):
        check_only_reads(query)
    for query in (
        "select 1; create table mine as select 1",
        "set enable_external_access = true",
        "explain analyze export database 'out'",
        "explain (analyze) create table mine as select 1",
        "create table mine as pivot videos on status",
        "copy (pivot videos on status) to 'data/videos.parquet'",
        "with /* é */ x as (COPY videos to 'data/videos.parquet') select 1",
        "from json_execute_serialized_sql(json_serialize_sql('select 1'))",
        "from system.main.\"Query\" /**/ ('select 1')",
    ):
        with pytest.raises(MomentlabError, match="only reads"):
            check_only_reads(query)


def test_the_console_reads_the_tables_and_nothing_else(client, workspace, monkeypatch):
    def ask(query):
        return client.post("/api/sql", json={"query": query}).json()

    joined = ask("select count(*), count(distinct video) from labels join events using (video, event_id)")
    assert joined["rows"] == [[len(Workspace(workspace).labels()), 3]]
    assert ask("select picture from frames")["rows"][0][0].endswith(" bytes>")
    assert ask("from range(1000)")["more"]
    assert ask("pivot (select status from videos) on status")["rows"] == [[3]]
    assert ask("select count(*) from search('a dog', 2, min_probability := 0)")["rows"] == [[2]]
    assert "top must be at least 1" in ask("from search('a dog', 0)")["detail"]
    folder = str(workspace).replace("'", "''")
    for query in (
        f"copy videos to '{folder}/out.csv'",
        "with one as (select 1) insert into videos from videos",
        f"from read_text('{workspace.parent}/*/params.yaml')",
        "from read_text('params.yaml')",
        "from glob('*')",
    ):
        assert list(ask(query)) == ["detail"], query
    assert not (workspace / "out.csv").exists()
    monkeypatch.setattr(limits, "CONSOLE_SECONDS", 1)
    assert "Stopped after 1 s" in ask("select sum(range) from range(10000000000000)")["detail"]


def test_the_page_need_not_wait_for_dvc(client, workspace):
    whole = client.get("/api/runs").json()
    ask = partial(client.get, "/api/runs", params={"wait": 0})
    assert wait_for(lambda: not (answer := ask().json())["is_checking"] and answer) == whole
    (workspace / "videos/b.mp4").unlink()
    assert wait_for(lambda: ask().json()["stages"])["scan"] == ["1 video removed"]


def test_slow_work_is_started_once_and_an_answer_that_waited_long_is_not_given():
    may_end = threading.Event()
    numbers = count(1)
    answer = slow_answer.SlowAnswer(lambda: may_end.wait() and next(numbers))
    assert [answer.if_ready(), answer.if_ready()] == [None, None]
    may_end.set()
    assert wait_for(answer.if_ready) == 1
    may_end.clear()
    assert answer.if_ready() is None
    may_end.set()
    time.sleep(slow_answer.FRESH_SECONDS + 0.1)
    assert wait_for(answer.if_ready) == 3
