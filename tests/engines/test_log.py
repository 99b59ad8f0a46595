from linkmatrix.engines import log


def test_a_log_keeps_both_ends_and_counts_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "HEAD_BYTES", 5)
    monkeypatch.setattr(log, "TAIL_BYTES", 4)
    with log.open_log(tmp_path / "log") as writer:
        for piece in (b"sta", b"rt....", b"......", b"la", b"st"):
            writer.write(piece)
    assert (tmp_path / "log").read_bytes() == b"start\nlinkmatrix: 10 bytes left out here\nlast"


def test_invalid_utf8_and_markup_in_a_log_are_shown_as_text(project):
    project.matrix(r"""
        tests:
          it:
            run: |
              printf 'error: \xff [/red] [bold]x\n'; false
        """)
    ran = project.run()
    assert ran.status == 1
    assert "error: \ufffd [/red] [bold]x" in ran.said


def test_our_line_is_not_glued_to_a_last_line_with_no_newline(project):
    project.matrix("tests: {it: {run: printf broken; false}}")
    assert project.log(project.run().job("it")) == "broken\nlinkmatrix: failed: exit status 1\n"


def test_a_measurement_is_not_judged_from_a_log_with_a_gap(project, monkeypatch):
    monkeypatch.setattr(log, "HEAD_BYTES", 400)
    monkeypatch.setattr(log, "TAIL_BYTES", 400)
    project.matrix("""
        tests:
          it:
            run: echo took 1; seq 1000; echo took 99; seq 1000
            metrics: {t: {pattern: 'took (?P<value>.*)', max: 5}}
        """)
    ran = project.run()
    assert (ran.status, "more than a log keeps" in ran.job("it")["reason"]) == (1, True)
