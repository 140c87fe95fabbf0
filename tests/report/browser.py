"""Reading the report as a person would: from its text, and from where things are on the screen."""

import re

import numpy as np


def numbers(text):
    found = re.findall(r"[-\u2212]?\d+(?:,\d{3})*(?:\.\d+)?", text)
    return [float(each.replace("\u2212", "-").replace(",", "")) for each in found]


def settled(page):
    """Wait for the patterns to follow the last move."""
    page.evaluate("() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")


def go_to(page, step):
    page.locator("#slider").fill(str(step))
    settled(page)


def disc_box(page, beam=0):
    canvas = page.locator("#discs canvas").nth(beam)
    canvas.evaluate("(node) => node.scrollIntoView({block: 'center'})")
    return canvas.bounding_box()


def on_disc(page, u, v, beam=0):
    """The screen's pixel for a place in a picture."""
    box = disc_box(page, beam)
    return box["x"] + box["width"] * (1 + u) / 2, box["y"] + box["height"] * (1 - v) / 2


def mark_on_disc(page, selector):
    """The u and v at which a mark stands on the first picture."""
    box, mark = disc_box(page), page.locator(f"#discs {selector}").first.bounding_box()
    x, y = mark["x"] + mark["width"] / 2 - box["x"], mark["y"] + mark["height"] / 2 - box["y"]
    return 2 * x / box["width"] - 1, 1 - 2 * y / box["height"]


def points(path):
    return np.array(numbers(re.sub(r"h0|[ML]", " ", path.get_attribute("d")))).reshape(-1, 2)


def curve(graph, style):
    """A line of a graph as (across, up), in the units that the labels of its axes give."""
    labels = graph.locator("text").evaluate_all(
        """(all) => all.map((t) =>
            [t.getAttribute("text-anchor"), t.textContent, ...["x", "y"].map((at) => +t.getAttribute(at))])"""
    )
    across = np.array(  # a time of day counts in seconds
        [
            (x, np.polyval(numbers(text), 60))
            for anchor, text, x, _ in labels
            if anchor == "middle" and numbers(text)
        ]
    )
    up = np.array([(y, *numbers(text)) for anchor, text, _, y in labels if anchor == "end"])
    pixels = points(graph.locator(f".line.{style}").first).T
    return [np.polyval(np.polyfit(*ticks.T, 1), at) for ticks, at in zip((across, up), pixels, strict=True)]
