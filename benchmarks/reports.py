"""The size and cost of real subjects' pages, and how soon a group page of 2,000 scans can be used in Chromium.

Usage: python benchmarks/reports.py OUT
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from harness import DATA, FREESURFER, HERE, bids_app, image_of, record
from playwright.sync_api import Browser, sync_playwright

from bids_app.io.derivatives import describe_dataset
from bids_app.io.freesurfer import read_labels
from bids_app.io.status import read_status
from bids_app.reports.layers import difference_layer
from bids_app.reports.links import link_reports
from bids_app.reports.subject import write_subject_report
from bids_app.runner.plan import plan_run
from bids_app.runner.records import conclude
from bids_app.runner.worker import run_stages
from bids_app.settings import ParticipantSettings, Resources
from bids_app.stats.comparison import on_one_grid
from bids_app.volume import bounding_box

sys.path.append(str(HERE.parent / "tests"))
from browsers import SCREEN, open_report
from studies import simulate_study

RUNS = {
    "t1w": (("sub-aomic01", "sub-avanto10"), {"fs_subjects_dir": FREESURFER}),
    "heads": (("sub-forrest",), {}),
    "glioma": (("sub-brats00292",), {"lesions": ("glioma",)}),
}
SCANS, PAGES, KEYS = 2000, 50, 100
SHOWN = "[...document.querySelectorAll('#picture img')].filter(image => image.naturalWidth).length === 2"


def seconds(action: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    action()
    return round(clock() - started, 3)


def measure(settings: ParticipantSettings) -> None:
    """The command's stages, but in this process, so that their records can hold CPU seconds."""
    describe_dataset(settings.output_dir, settings.bids_dir)
    for works in plan_run(settings).pending().values():
        with tempfile.TemporaryDirectory() as scratch, mock.patch("time.perf_counter", time.process_time):
            for work, (name, status) in zip(works, run_stages(works, Path(scratch), 1), strict=True):
                conclude(work, status, Path(scratch, "staged", name))


def subject_page(output: Path, subject: str, browser: Browser) -> dict[str, float]:
    records = filter(None, map(read_status, output.glob(f"{subject}/anat/*_status.json")))
    drawing = sum(own for status in records for step, own in status.seconds.items() if step.endswith("figures"))
    if (FREESURFER / subject).is_dir() and (reference := read_labels(FREESURFER / subject)[0]):
        ours = image_of(output, subject, "desc-aparcaseg_dseg.nii.gz")
        pair = on_one_grid(ours.like(ours.data.astype("int16")).crop(bounding_box(ours.data > 0)), reference)
        drawing += seconds(lambda: difference_layer(*pair, parcels=True), time.process_time)
    drawing += seconds(lambda: write_subject_report(output, subject), time.process_time)
    with browser.new_page(viewport=SCREEN) as page:
        opening = seconds(lambda: open_report(page, output / f"{subject}.html"))
    megabytes = round((output / f"{subject}.html").stat().st_size / 1e6, 2)
    return {"megabytes": megabytes, "cpu_seconds_to_draw": round(drawing, 2), "seconds_to_open": opening}


def group_page(real: Path, folder: Path, browser: Browser) -> dict[str, float]:
    """Simulated tables, with the real scans' pictures in turn."""
    bids, output = simulate_study(folder, SCANS, sites=12)
    pictured = RUNS["t1w"][0]
    for place, subject in enumerate(sorted(output.glob("sub-*"))):
        (subject / "figures").mkdir()
        for path in (real / (name := pictured[place % len(pictured)]) / "figures").glob("*.webp"):
            (subject / "figures" / path.name.replace(name, subject.name)).symlink_to(path)
    cost = bids_app(bids, output, "group", "--nprocs", 1, "--contrast", "group", "AD", "CN", "--covariates", "age")

    def rate_one() -> None:
        page.goto((output / "group.html").as_uri(), wait_until="commit")
        page.click("nav >> text=Check scans")
        page.wait_for_function(SHOWN)
        page.keyboard.press("1")
        page.wait_for_selector("#scans .pass")

    def rate_more() -> None:
        for _ in range(KEYS):
            page.keyboard.press("1")
            page.wait_for_function(SHOWN)

    with browser.new_page(viewport=SCREEN) as page:
        (session := page.context.new_cdp_session(page)).send("Performance.enable", {"timeDomain": "threadTicks"})
        usable = seconds(rate_one)
        busy = {own["name"]: own["value"] for own in session.send("Performance.getMetrics")["metrics"]}["TaskDuration"]
        loaded = usable + seconds(page.wait_for_load_state)
        each = seconds(rate_more) / KEYS
        assert page.inner_text("#unsaved") == f"{KEYS + 1} unsaved"
    return {
        "megabytes": round((output / "group.html").stat().st_size / 1e6, 1),
        "seconds_to_first_rating": usable,
        "main_thread_cpu_seconds_to_it": round(busy, 2),
        "seconds_to_last_picture": round(loaded, 2),
        "seconds_a_rating": round(each, 3),
        "group_level_cpu_seconds": cost.cpu_seconds,
    }


def linking(page: Path, folder: Path) -> float:
    """The seconds that the group level takes to give a page its neighbours."""
    for place in range(PAGES):
        (anat := folder / f"sub-{place}/anat").mkdir(parents=True)
        for path in page.with_suffix("").glob("anat/*_status.json"):
            shutil.copy(path, anat)
        shutil.copyfile(page, folder / f"sub-{place}.html")
    return round(seconds(lambda: link_reports(folder, None)) / PAGES, 4)


def main(output: Path) -> None:
    for name, (subjects, options) in RUNS.items():
        measure(ParticipantSettings(DATA / name, output / name, Resources(1, device="cpu"), subjects, **options))
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as scratch:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        results = {
            own: subject_page(output / name, own, browser) for name, (subjects, _) in RUNS.items() for own in subjects
        }
        results["2,000 scans"] = group_page(output / "t1w", Path(scratch), browser)
        results["2,000 scans"]["seconds_to_link_a_page"] = linking(
            output / "t1w/sub-aomic01.html", Path(scratch, "pages")
        )
    record("reports", results | {"load": round(os.getloadavg()[0], 1)})


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
