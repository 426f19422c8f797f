"""Parts of the page, by the role and the whole name that a screen reader gives them."""


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
