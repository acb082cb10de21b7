import pytest
from helpers import command, read_tsv
from PIL import Image
from studies import group, simulate_study, write_scan

HOSTILE = "=</script><img src=x onerror=alert(1)>$\\x{$"
CONTRAST = ("--contrast", "group", "AD", "CN")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    bids, output = simulate_study(tmp_path_factory.mktemp("study"), 120)
    table = bids / "participants.tsv"
    table.write_text(table.read_text().replace("site2", HOSTILE))
    write_scan(output, "sub-050", {}, state="failed", error=HOSTILE)
    write_scan(output, "sub-060", {("Cortex", "thickness"): 1.0}, quality={"score": 50.0})
    result = command(bids, output, "group", *CONTRAST, "--covariates", "age")
    assert result.returncode == 0, result.stderr
    return bids, output


def listed(page):
    return page.locator("#scans tbody td:first-child").all_inner_texts()


def test_the_list_puts_the_worst_first_and_sorts_and_searches(study, page):
    page.goto((study[1] / "group.html").as_uri())
    assert listed(page)[:2] == ["sub-050", "sub-060"]
    page.click("#next")
    assert page.inner_text("#count") == "51 to 100 of 120"
    page.click("#scans th:has-text('thickness') button")
    assert listed(page)[0] == "sub-060"
    page.fill("#search", "sub-11")
    assert sorted(listed(page)) == [f"sub-11{digit}" for digit in range(10)]
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == 7
    assert "group + age + site (group: 2 levels, age: numeric, site: 3 levels)" in page.inner_text("#methods")


def test_the_figures_and_labels_suit_a_paper(study):
    folder = study[1] / "group"
    assert sorted(path.name.removeprefix("contrast-group-AD-minus-CN_") for path in folder.glob("figures/*")) == [
        "parcel_area.png",
        "parcel_thickness.png",
        "subcortical.svg",
        "trajectories.svg",
    ]
    assert {round(Image.open(path).info["dpi"][0]) for path in folder.glob("figures/*.png")} == {300}
    labels = read_tsv(folder / "contrast.tsv").drop_duplicates("region").set_index("region")["label"].dropna()
    assert labels[["ctx-lh-bankssts", "Left-Thalamus"]].tolist() == ["lh_bankssts", "Left-Thalamus-Proper"]
    assert "Cortex" not in labels


def test_users_text_stays_text(study, page):
    page.goto((study[1] / "group.html").as_uri())
    assert HOSTILE in page.inner_text("#scans")
    assert HOSTILE in page.inner_text("#sites-table")
    assert f"'{HOSTILE}" in set(read_tsv(study[1] / "group" / "morph_wide.tsv")["site"])


def test_keyboard_ratings_survive_a_reload_and_exclude_scans_from_the_next_run(study, page, tmp_path):
    page.goto((study[1] / "group.html").as_uri())
    third = listed(page)[2]
    page.keyboard.type("j31")
    page.reload()
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(tmp_path / "ratings.tsv")
    assert read_tsv(tmp_path / "ratings.tsv").set_index("scan")["rating"].to_dict() == {
        "sub-060": "fail",
        third: "pass",
    }
    assert group(study, "--ratings", tmp_path / "ratings.tsv") == 0
    page.reload()
    assert "rated fail: 1" in page.inner_text("#methods")
    assert read_tsv(study[1] / "group" / "sample.tsv").set_index("scan").loc["sub-060", "excluded"] == "rated fail"
