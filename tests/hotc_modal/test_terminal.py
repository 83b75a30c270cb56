from types import SimpleNamespace

import pytest

from hotc_modal import terminal


def test_titles_are_printed_as_they_are(capsys):
    terminal.console().print("[red]ball[/x] :smile:")
    assert capsys.readouterr().out == "[red]ball[/x] :smile:\n"


@pytest.mark.parametrize(("interval", "enabled", "lines"), [(-1, True, 2), (-1, False, 0), (30, True, 0)])
def test_a_log_file_gets_progress_now_and_then(capsys, monkeypatch, interval, enabled, lines):
    monkeypatch.setattr(terminal, "LOG_INTERVAL_SECONDS", interval)
    with terminal.progress("Tracking", 4, enabled) as advance:
        advance(1)
        advance(3)
    out, err = capsys.readouterr()
    assert not out
    assert [line.partition(",")[0] for line in err.splitlines()] == ["Tracking: 1/4", "Tracking: 4/4"][:lines]


@pytest.mark.parametrize("title", ["ball{1}", "ball{", "[/ball]"])
def test_a_title_in_a_progress_bar_stays_text(capsys, monkeypatch, title):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with terminal.progress(title, 1) as advance:
        advance(1)
    assert title in capsys.readouterr().err


def test_loading_a_model_in_the_first_step_does_not_inflate_the_estimate(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "time", SimpleNamespace(monotonic=iter([0, 100, 140]).__next__))
    with terminal.progress("Proposing", 61) as advance:
        advance(1)
        advance(40)
    assert capsys.readouterr().err.splitlines() == ["Proposing: 1/61", "Proposing: 41/61, about 0:00:20 left"]
