"""What the tests of the dashboard's pages share."""

from playwright.sync_api import expect

from tests.site import KEY

MARKUP = "<img src=x onerror=alert(1)></script>"


def log_in(page, path, key=KEY):
    page.goto(path)
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Log out")).to_be_visible()
    return page


def tile(page, name):
    return page.locator("#tiles > div", has_text=name).locator("dd")


def overlaps(labels):
    """The texts of those that touch another."""
    return labels.evaluate_all(
        """nodes => nodes.filter(a => nodes.some(b => {
            const [p, q] = [a, b].map(node => node.getBoundingClientRect());
            const across = p.left < q.right - 1 && q.left < p.right - 1;
            return a !== b && across && p.top < q.bottom - 2 && q.top < p.bottom - 2;
        })).map(node => node.textContent)"""
    )
