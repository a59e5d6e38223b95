import psutil
import pytest


async def test_none_of_a_thousand_short_prints_is_lost(run):
    assert [(await run(f"print({n})")).text for n in range(1000)] == list(map(str, range(1000)))


async def test_bursts_arrive_whole(run):
    for count in (20, 200, 1000) * 5:
        result = await run(f"for n in range({count}): print(n, flush=True)")
        assert result.text.split() == list(map(str, range(count)))


async def test_output_of_subprocesses_keeps_its_order(run):
    source = (
        "import os, sys\nprint(1)\nos.system('echo 2')\nprint(3, file=sys.stderr)\n!echo 4\nos.write(1, b'5\\n')\n6"
    )
    for _ in range(50):
        assert (await run(source)).text == "1\n2\n3\n4\n5\n6"


async def test_output_before_an_error_comes_with_a_short_traceback_of_own_code(run):
    result = await run("import json\nprint('rows: 0')\njson.loads('x')")
    assert result.status == "error"
    assert result.text.splitlines()[:3] == ["rows: 0", "Traceback:", "  line 3: json.loads('x')"]
    assert "decoder.py" not in result.text


async def test_a_traceback_shows_a_magic_as_it_was_written(run):
    assert "line 2: %time 1/0" in (await run("x = 1\n%time 1/0")).text


@pytest.mark.parametrize(("ending", "status"), [("time.sleep(60)", "timeout"), ("os._exit(1)", "died")])
async def test_output_before_a_timeout_or_a_crash_is_kept(run, ending, status):
    result = await run(f"import os, time\nprint('rows: 0')\n{ending}", timeout=2)
    assert (result.status, result.text.splitlines()[0]) == (status, "rows: 0")


async def test_what_an_earlier_action_left_running_is_labelled(run):
    await run("import subprocess; child = subprocess.Popen('read go; echo late', shell=True, stdin=subprocess.PIPE)")
    text = (await run("child.communicate(b'\\n'); print('mine')")).text
    assert text.splitlines() == ["mine", "[printed by something that an earlier action left running]", "late"]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (r"print('10%\r50%\r100%')", "100%"),
        (r"print('\x1b[31mred\x1b[0m \x1b]0;title\x07x')", "red x"),
        ("print('    indented')", "    indented"),
        ("1 + 1;", ""),
        (r"import os; os.write(1, b'\xff\xfe'); print('\udc80 日本語')", "\ufffd\ufffd\ufffd 日本語"),
        ("print('\ud800')", "\ufffd"),
        ("import asyncio\nawait asyncio.sleep(0)\nprint('awaited')", "awaited"),
        ("!exit 3", "[exit status 3]"),
        ("print('y' * 3999)", "y" * 3999),
    ],
    ids=range(9),
)
async def test_the_text_is_what_a_person_would_see(run, source, shown):
    assert (await run(source)).text == shown


async def test_a_flood_keeps_head_and_tail_and_says_what_was_dropped(run):
    result = await run("for i in range(600_000): print(i)")  # 4 MB, which is more than the log may hold.
    assert result.text.startswith("0\n1\n")
    assert "\n599999\n" in result.text
    assert len(result.text) < 9000
    assert "bytes of it is in" in result.text
    assert 10**6 < result.log.stat().st_size < 3 * 2**20
    assert (await run("print(1)")).text == "1"


async def test_the_model_can_read_the_full_log(run):
    result = await run("print('\\n'.join(map(str, range(9000))))")
    path = result.text.rpartition(" is in ")[2].rstrip("]")
    assert (await run(f"print(len(open({path!r}).readlines()))")).text == "9000"


async def test_printing_a_gigabyte_leaves_host_memory_flat(run):
    before, peak = psutil.Process().memory_info().rss, []
    source = "for _ in range(20): print('x' * 50_000_000)"
    result = await run(source, on_output=lambda _: peak.append(psutil.Process().memory_info().rss))
    assert result.status == "ok"
    assert max(*peak, psutil.Process().memory_info().rss) - before < 50 * 2**20


async def test_plots_come_back_as_files_even_before_an_error(run):
    result = await run("import matplotlib.pyplot as plt\nplt.plot([1, 3, 2]); plt.show()\n1/0")
    (image,) = result.images
    assert image.read_bytes().startswith(b"\x89PNG")
    assert image.name in result.text
    assert len(result.text) < 500
    many = await run("for _ in range(100): plt.figure(figsize=(.3, .3)).add_subplot().axis('off'); plt.show()")
    assert len(many.images) == 100
    assert "90 more images" in many.text


async def test_the_promised_packages_are_there(run):
    assert (await run("import pandas, matplotlib, openpyxl, markdownify")).status == "ok"
