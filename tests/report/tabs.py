"""One tab of Chromium or of Firefox, driven by the same few acts of a person."""

import base64


class Tab:
    """What both share. Each gives `run`, `open`, `reload`, `pdf`, `mouse` and `swipe`."""

    def each(self, selector, expression):
        """An expression of `node`, for every match."""
        return self.run(f"return [...document.querySelectorAll({selector!r})].map((node) => {expression})")

    def text(self, selector):
        self.settle()
        return self.each(selector, "node.innerText ?? node.textContent")[0].replace("\N{NO-BREAK SPACE}", " ")

    def settle(self):
        self.run("return new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def spot(self, selector, across=0.5, down=0.5, scroll=True):
        """The pixel at some shares of the first match's box."""
        left, top, width, height = self.run(
            f"""const node = document.querySelector({selector!r});
            if ({int(scroll)}) node.scrollIntoView({{block: "center"}});
            const box = node.getClientRects()[0];
            return [box.left, box.top, box.width, box.height]"""
        )
        return round(left + across * width), round(top + down * height)

    def click(self, selector, *shares):
        self.mouse([self.spot(selector, *shares)], click=True)


class ChromiumTab(Tab):
    def __init__(self, page):
        self.page, self.reload = page, page.reload

    def run(self, body):
        return self.page.evaluate(f"() => {{{body}}}")

    def open(self, path, width):
        self.page.set_viewport_size({"width": width, "height": 900})
        self.page.goto("about:blank")
        self.page.goto(path.as_uri())

    def pdf(self):
        return self.page.pdf(format="A4", margin=dict.fromkeys(("top", "right", "bottom", "left"), "1cm"))

    def mouse(self, spots, click=False):
        for spot in spots:
            self.page.mouse.move(*spot)
        if click:
            self.page.mouse.click(*spots[-1])

    def swipe(self, spots):
        send = self.page.context.new_cdp_session(self.page).send
        for kind, (x, y) in zip(["touchStart"] + ["touchMove"] * len(spots), spots, strict=False):
            send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class FirefoxTab(Tab):
    def __init__(self, driver):
        self.driver, self.run, self.reload = driver, driver.execute_script, driver.refresh

    def open(self, path, width):
        self.driver.navigate("about:blank")
        with self.driver.using_context("chrome"):  # a window cannot be as narrow as a phone, but its view can
            self.driver.execute_script(f"gBrowser.selectedBrowser.style.maxWidth = '{width}px'")
        self.driver.navigate(path.as_uri())

    def pdf(self):
        printed = self.driver._send_message("WebDriver:Print", {"page": {"width": 21, "height": 29.7}})
        return base64.b64decode(printed["value"])

    def mouse(self, spots, click=False):
        acts = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        for spot in spots:
            acts.pointer_move(*spot)
        (acts.pointer_down().pointer_up() if click else acts).perform()

    def swipe(self, spots):
        acts = self.driver.actions.sequence("pointer", "finger", {"pointerType": "touch"})
        acts.pointer_move(*spots[0]).pointer_down()
        for spot in spots[1:]:
            acts.pointer_move(*spot)
        acts.pointer_up().perform()
