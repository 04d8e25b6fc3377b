"""Draws known data and reads the pixels back."""

import os
import subprocess

import h5py
import numpy as np
import pytest
from PIL import Image
from PIL.ImageSequence import Iterator

from support import command, framepipe, random_array, settings, write_dataset

MISSING = (0x3C, 0xB4, 0x4B)
TOP, LEFT = 76, 80


def pixels(path):
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB")).astype(int)


def inside_the_axes(picture):
    """The first panel, found by following its outline."""
    height, width = (
        np.argmax(edge.max(axis=1) > 64) - 1 for edge in (picture[TOP:, LEFT - 1], picture[TOP - 1, LEFT:])
    )
    return picture[TOP : TOP + height, LEFT : LEFT + width]


def draw(folder, array, *flags, **storage):
    (folder / "in.h5").unlink(missing_ok=True)
    write_dataset(folder / "in.h5", array, **storage)
    framepipe("plot", folder / "in.h5", "-o", folder / "p.png", "--overwrite", "--size", "600x400", *flags)
    return inside_the_axes(pixels(folder / "p.png"))


def place_of(mask):
    """The middle of the marked pixels, as fractions across and down."""
    rows, columns = np.nonzero(mask)
    assert len(rows) > 0
    return pytest.approx(((columns.mean() + 0.5) / mask.shape[1], (rows.mean() + 0.5) / mask.shape[0]), abs=0.01)


def deep_red(image):
    return (image[..., 0] < 110) & (image[..., 0] > image[..., 2] + 50)


def deep_blue(image):
    return (image[..., 2] < 110) & (image[..., 2] > image[..., 0] + 50)


@pytest.mark.parametrize("time_major", [False, True])
def test_single_peaks_of_either_sign_survive_the_reduction(tmp_path, time_major):
    x = random_array(1000, 3001)
    x[250, 3000], x[750, 600] = 12, -12
    flags = settings("input", axes=["sample", "vector"]) if time_major else []
    image = draw(tmp_path, x.T if time_major else x, *flags)
    assert place_of(deep_red(image)) == (0.25, 1) and place_of(deep_blue(image)) == (0.75, 0.2)


def test_the_picture_does_not_depend_on_the_memory_or_the_storage(tmp_path):
    x = random_array(300, 9000)
    plain = draw(tmp_path, x)
    assert np.array_equal(plain, draw(tmp_path, x, "--memory", "8M", "--threads", 1))
    assert np.array_equal(plain, draw(tmp_path, x.astype("f8"), chunks=(70, 1100)))
    assert draw(tmp_path, x, "--memory", "1M").shape == plain.shape


def test_one_huge_value_does_not_wash_out_the_rest(tmp_path):
    x = random_array(100, 100)
    before = draw(tmp_path, x)
    x[3, 3], x[5, 5] = 1e30, -np.inf
    assert np.mean(abs(draw(tmp_path, x) - before)) < 2


def test_maps_suit_the_values(tmp_path):
    ramp = np.tile(np.linspace(0, 1, 50), (40, 1))
    signed = draw(tmp_path, ramp - 0.5)
    assert deep_blue(signed[0]).all() and signed[len(signed) // 2].min() > 230 and deep_red(signed[-1]).all()
    sequential = draw(tmp_path, ramp)
    assert (np.diff(sequential[:, 0].sum(axis=1)) >= 0).all() and np.ptp(sequential, axis=2).max() > 100
    assert np.mean(abs(draw(tmp_path, ramp * np.exp(1j * np.arange(50))) - sequential)) < 0.1
    assert np.mean(abs(draw(tmp_path, ramp + 1e9) - sequential)) < 1
    assert (draw(tmp_path, ramp, "--limits", "0,0.5")[150:] == sequential[-1, 0]).all()

    framepipe("apply", tmp_path / "in.h5", tmp_path / "db.h5", "db", "--set", "output.plot=true")
    decibels = inside_the_axes(pixels(tmp_path / "db.png"))
    assert np.ptp(decibels, axis=2).max() == 0 and (decibels[0] == 0).all() and (decibels[-1] == 255).all()


def test_missing_values_have_their_own_colour(tmp_path):
    x = random_array(40, 50)
    x[10, 40] = np.nan
    assert place_of((draw(tmp_path, x) == MISSING).all(axis=2)) == (10.5 / 40, 40.5 / 50)
    lengths = settings("input", lengths=[500])
    assert place_of((draw(tmp_path, random_array(1, 1000), *lengths) == MISSING).all(axis=2)) == (0.75, 0.5)

    many = np.zeros((4000, 20), "f4")
    many[1000] = np.nan
    tinted = draw(tmp_path, many)
    assert place_of((tinted != tinted[0, 0]).any(axis=2)) == (0.25, 0.5)


def test_metres_on_both_axes_keep_their_aspect(tmp_path):
    flags = settings("input", vector_step="1 mm", sample_step="0.5 mm")
    height, width, _ = draw(tmp_path, random_array(30, 120), *flags).shape
    assert width / height == pytest.approx(0.5, abs=0.01)
    height, width, _ = draw(tmp_path, random_array(30, 120), *flags, "--transpose").shape
    assert width / height == pytest.approx(2, abs=0.02)


def test_a_long_line_keeps_its_peak(tmp_path):
    x = np.zeros(1_000_003, "i2")
    x[700_000] = 1000
    upper_half = draw(tmp_path, x)[:135]
    assert place_of(upper_half[20:40, :, 0] < 220) == (0.7, 0.5)


def test_the_frame_or_vector_can_be_chosen(tmp_path):
    x = np.zeros((20, 30, 40), "f4")
    x[19, 6, 10] = 1
    assert place_of(draw(tmp_path, x, "--frame", -1)[..., 0] > 200) == (6.5 / 30, 10.5 / 40)
    assert place_of(draw(tmp_path, x, "--vector", 6)[..., 0] > 200) == (19.5 / 20, 10.5 / 40)
    refusal = framepipe("plot", tmp_path / "in.h5", "-o", tmp_path / "q.png", "--frame", 20, status=2)
    assert "0 to 19" in refusal.stderr


@pytest.mark.parametrize("shape", [(1, 1), (50, 1), (3, 70), (20, 20)])
def test_degenerate_values_are_drawn(tmp_path, shape):
    x = np.stack([np.full(shape, value) for value in (0, np.nan, np.inf, -1.7e308, 1e-320)])
    write_dataset(tmp_path / "in.h5", x)
    for frame in range(len(x)):
        framepipe("plot", tmp_path / "in.h5", "-o", tmp_path / f"{frame}.png", "--frame", frame, "--size", "560x250")
        assert (pixels(tmp_path / f"{frame}.png") == MISSING).all(axis=2).any() == (frame in (1, 2))


@pytest.mark.parametrize("role", ["--frame", "--vector"])
def test_a_pipe_gives_the_same_image(tmp_path, role):
    direct = draw(tmp_path, random_array(30, 40, 50), role, 1)
    with subprocess.Popen(command("apply", tmp_path / "in.h5", "-"), stdout=subprocess.PIPE) as sender:
        framepipe("plot", "-", "-o", tmp_path / "q.png", role, 1, "--size", "600x400", stdin=sender.stdout)
    assert np.array_equal(direct, inside_the_axes(pixels(tmp_path / "q.png")))


def test_refusals_leave_everything_as_it_was(tmp_path):
    source, picture = write_dataset(tmp_path / "in.h5", random_array(20, 30)), tmp_path / "p.png"
    picture.write_text("mine")
    assert "--overwrite" in framepipe("plot", source, "-o", picture, status=1).stderr
    done = framepipe("apply", source, tmp_path / "out.h5", *settings("output", plot=picture), status=1)
    assert "p.png" in done.stderr
    assert ".png" in framepipe("plot", source, "-o", source, "--overwrite", status=2).stderr
    for flag, value in (("--limits", "1,1"), ("--limits", "3"), ("--limits", "a,b"), ("--size", "10x10")):
        assert flag in framepipe("plot", source, "-o", tmp_path / "new/q.png", flag, value, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.h5", "p.png"] and picture.read_text() == "mine"


def test_a_batch_draws_each_output_and_resume_adds_absent_pictures(tmp_path):
    for name in "ab":
        write_dataset(tmp_path / f"raw/{name}.h5", random_array(20, 30))
    plot = settings("output", plot=tmp_path / "pictures/{stem}.png")
    words = ("apply", tmp_path / "raw", tmp_path / "out/{stem}.h5", "demean", *plot)
    framepipe(*words, "--dry-run")
    assert not (tmp_path / "pictures").exists()
    framepipe(*words, "--memory", "24M")
    first = (tmp_path / "pictures/a.png").read_bytes()
    (tmp_path / "pictures/a.png").unlink()
    (tmp_path / "pictures/b.png").write_text("kept")
    framepipe(*words, "--resume")
    assert (tmp_path / "pictures/a.png").read_bytes() == first
    assert (tmp_path / "pictures/b.png").read_text() == "kept"


def test_a_copy_of_the_input_is_drawn_as_the_config_read_it(tmp_path):
    with h5py.File(tmp_path / "in.h5", "w") as file:
        file["wanted"], file["larger"] = random_array(50, 40), random_array(200, 200)
    reading = settings("input", dataset="/wanted", axes=["sample", "vector"])
    for layout in ("plain", "source"):
        output = settings("output", layout=layout, plot=True)
        framepipe("apply", tmp_path / "in.h5", tmp_path / f"{layout}.h5", "db", *reading, *output)
    assert np.array_equal(pixels(tmp_path / "plain.png")[50:], pixels(tmp_path / "source.png")[50:])


def draw_quietly_and_not(folder, **environment):
    """The messages of a quiet batch that draws, and of `plot`. Both pictures must have a title."""
    options = {"env": {k: v for k, v in os.environ.items() if not k.startswith("FONTCONFIG")} | environment}
    recording = write_dataset(folder / "in.h5", random_array(40, 50))
    batch = framepipe("apply", recording, folder / "out.h5", "--quiet", *settings("output", plot=True), **options)
    single = framepipe("plot", recording, "-o", folder / "one.png", **options)
    for name in "out.png", "one.png":
        assert pixels(folder / name)[: TOP // 2].min() < 128
    return batch.stderr, single.stderr


def test_fontconfig_says_nothing_without_its_configuration(tmp_path):
    quiet, usual = draw_quietly_and_not(tmp_path, FONTCONFIG_FILE=str(tmp_path / "absent.conf"))
    assert quiet == ""
    assert "Fontconfig" not in usual


def test_a_machine_without_fonts_gets_labels_and_a_note(tmp_path):
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><cachedir>{tmp_path}</cachedir></fontconfig>")
    quiet, usual = draw_quietly_and_not(tmp_path, FONTCONFIG_FILE=str(tmp_path / "fonts.conf"))
    assert quiet == ""
    assert "note: no font was found" in usual


def test_aspect(tmp_path):
    axes = settings("input", vector_step=1, sample_step="0.2 m")
    shapes = [draw(tmp_path, random_array(80, 50), *axes, "--aspect", aspect).shape[:2] for aspect in (1, 4, "auto")]
    assert shapes == [(51, 408), (204, 408), (270, 408)]


def test_a_picture_lies_over_another_by_its_coordinates(tmp_path):
    under = tmp_path / "under.h5"
    metres = settings("input", vector_step=1, sample_step="1 m")
    framepipe("apply", write_dataset(tmp_path / "grey.h5", random_array(40, 40)), under, "db", *metres)
    x = np.full((10, 10), np.nan)
    x[0, 0], x[9, 9] = 1, -1
    axes = {"vector_start": 9.5, "vector_step": 2, "sample_start": "3.5 m", "sample_step": "2 m"}
    image = draw(tmp_path, x, "--over", under, *settings("input", **axes))
    assert place_of(deep_red(image)) == (0.25, 0.1) and place_of(deep_blue(image)) == (0.7, 0.55)
    assert (np.ptp(image, axis=2) == 0).mean() > 0.99 and image.std() > 20
    apart = settings("input", **axes | {"vector_start": 50})
    refusal = framepipe("plot", tmp_path / "in.h5", "-o", tmp_path / "q.png", "--over", under, *apart, status=2)
    assert "do not overlap" in refusal.stderr


@pytest.mark.parametrize("piped", [False, True])
def test_an_animation_has_all_frames_on_one_scale(tmp_path, piped):
    x = np.zeros((3, 20, 20), "f4")
    x[0, :10], x[1, :10], x[2, :10] = 1, 0.1, -1
    path, flags = write_dataset(tmp_path / "in.h5", x), ["-o", tmp_path / "a.gif", "--size", "600x400"]
    if piped:
        stream = subprocess.check_output(command("apply", path, "-", *settings("output", dtype="int16", scale=0.01)))
        subprocess.run(command("plot", "-", *flags, "--limits", "-1,1"), input=stream, check=True)
    else:
        framepipe("apply", path, tmp_path / "out.h5", *settings("output", plot=tmp_path / "a.gif"))
    with Image.open(tmp_path / "a.gif") as animation:
        first, faint, last = (
            np.asarray(frame.convert("RGB")).astype(int)[TOP + 9, LEFT + 9] for frame in Iterator(animation)
        )
    assert deep_red(first) and faint.min() > 200 and deep_blue(last)
