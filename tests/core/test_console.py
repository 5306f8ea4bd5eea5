"""Progress and notices, as a log file holds them."""

from tagkd.core import console


def test_a_log_file_has_one_line_for_each_notice_and_for_each_report_of_progress(capsys):
    console.show_notices()
    with console.progress("scanning", 3, "photos") as bar:
        console.log.warning("first")
        bar.refresh()
        console.log.warning("second")
    first, progress, second = capsys.readouterr().err.strip().split("\n")
    assert (first, second) == ("warning: first", "warning: second")
    assert progress.count("scanning") == 1
