"""Show a game in a window, or stream it to a video file."""

import os
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

import cv2

from dueling.errors import UsageError
from dueling.files import replacing
from dueling.interfaces import Array

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

STEPS_PER_SECOND = 15  # the console's 60 frames, four to a step
# A palette for each frame, because one for the whole GIF would keep every frame in RAM.
GIF_FILTER = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"

Show = Callable[[Array], None]


def enlarge(screen: Array, factor: int) -> Array:
    return cv2.resize(screen, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)


@contextmanager
def video_file(path: Path, first_screen: Array) -> Iterator[Show]:
    import imageio_ffmpeg

    is_gif = path.suffix.lower() == ".gif"
    factor = 1 if is_gif else 4
    gif = {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", GIF_FILTER]}
    mp4 = {"codec": "libx264", "output_params": ["-preset", "veryfast"]}
    with replacing(path.absolute()) as draft:  # ffmpeg would take "-a.mp4" for a flag
        writer = imageio_ffmpeg.write_frames(
            str(draft),
            enlarge(first_screen, factor).shape[1::-1],
            fps=STEPS_PER_SECOND,
            quality=None,
            macro_block_size=1,
            **(gif if is_gif else mp4),
        )
        writer.send(None)
        try:
            yield lambda screen: writer.send(enlarge(screen, factor))
        finally:
            writer.close()
    print(f"Wrote {path}")


def check_screen() -> None:
    import pygame

    try:
        pygame.display.init()
        found = pygame.display.get_driver() != "offscreen"  # SDL's silent stand-in for a screen
    except pygame.error:
        found = False
    if not found:
        raise UsageError("render needs a screen, and there is none. Use --video game.mp4.")


@contextmanager
def window(title: str, first_screen: Array) -> Iterator[Show]:
    import pygame

    surface = pygame.display.set_mode(enlarge(first_screen, 3).shape[1::-1])
    pygame.display.set_caption(title)
    clock = pygame.time.Clock()

    def show(screen: Array) -> None:
        if pygame.display.get_init() and any(e.type == pygame.QUIT for e in pygame.event.get()):
            pygame.display.quit()  # the games go on unseen, at full speed
        if pygame.display.get_init():
            pygame.surfarray.blit_array(surface, enlarge(screen, 3).swapaxes(0, 1))
            pygame.display.flip()
            clock.tick(STEPS_PER_SECOND)

    try:
        yield show
    finally:
        pygame.display.quit()


@contextmanager
def showing(name: str, output: AbstractContextManager[Show]) -> Iterator[Show]:
    """Use an output for as long as it works. If it fails, say so and let the games go on."""

    def feed() -> Generator[None, Array | None, None]:
        try:
            with output as show:
                while (screen := (yield)) is not None:
                    show(screen)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            print(f"warning: the {name} failed: {cause}", file=sys.stderr)
        while True:
            yield

    with closing(feed()) as screens:
        next(screens)
        yield screens.send
        screens.send(None)
