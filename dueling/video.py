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
from dueling.settings import Settings

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # or SIGTERM would only close the window

# A palette for each frame, because one for the whole GIF would keep every frame in RAM.
GIF_FILTER = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
EVEN_SIDES = "pad=ceil(iw/2)*2:ceil(ih/2)*2"  # which H.264 demands

Show = Callable[[Array], None]


def enlarge(screen: Array, longest_side: int) -> Array:
    """By the largest whole factor that fits, which keeps pixels sharp."""
    factor = max(longest_side // max(screen.shape), 1)
    return cv2.resize(screen, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)


@contextmanager
def video_file(path: Path, first_screen: Array, steps_per_second: float) -> Iterator[Show]:
    import imageio_ffmpeg

    is_gif = path.suffix.lower() == ".gif"
    side = 0 if is_gif else 420  # H.264 keeps one colour for each 2×2 pixels
    gif = {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", GIF_FILTER]}
    mp4 = {"codec": "libx264", "output_params": ["-preset", "veryfast", "-vf", EVEN_SIDES]}
    with replacing(path.absolute()) as draft:  # ffmpeg would take "-a.mp4" for a flag
        writer = imageio_ffmpeg.write_frames(
            str(draft),
            enlarge(first_screen, side).shape[1::-1],
            fps=steps_per_second,
            quality=None,
            macro_block_size=1,
            **(gif if is_gif else mp4),
        )
        writer.send(None)
        try:
            yield lambda screen: writer.send(enlarge(screen, side))
        finally:
            writer.close()
    print(f"Wrote {path}")


def check_showable(settings: Settings) -> None:
    """Refuse a video or a window that cannot be made, with these settings' task and network."""
    task = settings.task
    if settings.saliency and (task.kind == "vector" or not settings.dueling):
        raise UsageError("saliency needs a dueling network that sees pixels. Leave it off.")
    if not (task.steps_per_second or settings.saliency):
        raise UsageError(f"env {task.id} has no rgb_array mode, which video and render need.")
    if settings.render:
        check_screen()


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
def window(title: str, first_screen: Array, steps_per_second: float) -> Iterator[Show]:
    import pygame

    surface = pygame.display.set_mode(enlarge(first_screen, 630).shape[1::-1])
    pygame.display.set_caption(title)
    clock = pygame.time.Clock()

    def show(screen: Array) -> None:
        if pygame.display.get_init() and any(e.type == pygame.QUIT for e in pygame.event.get()):
            pygame.display.quit()  # the games go on unseen, at full speed
        if pygame.display.get_init():
            pygame.surfarray.blit_array(surface, enlarge(screen, 630).swapaxes(0, 1))
            pygame.display.flip()
            clock.tick(steps_per_second)

    try:
        yield show
    finally:
        pygame.display.quit()


@contextmanager
def showing(name: str, output: AbstractContextManager[Show]) -> Iterator[Show]:
    """Use an output for as long as it works. If it fails, say so and let the games go on."""

    def feed() -> Generator[None, Array | None]:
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
