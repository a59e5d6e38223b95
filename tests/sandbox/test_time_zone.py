"""Code in the sandbox tells the time as the user's own clock does."""


async def test_the_kernel_and_its_programs_have_the_hosts_zone(backend, start, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    source = "import datetime; print(datetime.datetime.fromtimestamp(0), flush=True)\n!date +%z"
    assert (await (await start()).executor.execute(source)).text == "1970-01-01 09:00:00\n+0900"
