"""A landscape for each article, in the colours of its section."""

from random import Random

from messages.events import stable_key

_RIDGES = 4


def picture(section: str, article_id: str) -> str:
    random = Random(article_id)
    hue = stable_key(section) % 360 + random.randrange(-12, 12)
    sun = f'cx="{random.randrange(20, 140)}" cy="{random.randrange(16, 36)}" r="{random.randrange(7, 14)}"'
    shapes = [f'<path d="M0 0h160v90H0z" fill="hsl({hue} 55% 86%)"/><circle {sun} fill="hsl({hue + 40} 90% 96%)"/>']
    for ridge in range(_RIDGES):
        peaks = " ".join(f"{x} {40 + 12 * ridge + random.randrange(-9, 9)}" for x in range(0, 161, 20))
        shapes.append(f'<path d="M0 90L{peaks} 160 90z" fill="hsl({hue} 38% {70 - 14 * ridge}%)"/>')
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 160 90">{"".join(shapes)}</svg>'
