"""What a user does on the page."""

import base64
import hashlib
import json
from importlib.metadata import version

from itsdangerous import TimestampSigner
from playwright.sync_api import expect

from tests.support.processes import space_variables

PATIENCE_MS = 40_000
# The oldest supported Gradio logs errors about its own streams when an upload ends at once.
HARMLESS = ("/upload_progress", "AbortError") if version("gradio").startswith("6.17.") else ()


def session_cookie(account):
    """What Gradio stores once the Hub has confirmed a sign-in."""
    user = {"name": account, "preferred_username": account, "profile": "", "picture": ""}
    session = {"oauth_info": {"userinfo": user, "access_token": "unused", "scope": "openid", "expires_at": 2**40}}
    key = hashlib.sha256(f"{space_variables()['OAUTH_CLIENT_SECRET']}-v4".encode()).hexdigest()
    return TimestampSigner(key).sign(base64.b64encode(json.dumps(session).encode())).decode()


class Visitor:
    def __init__(
        self, browser, app, query, width=1440, theme="light", account=None, on_space=False, touch=False, login=None
    ):
        self.problems = []
        context = browser.new_context(viewport={"width": width, "height": 900}, color_scheme=theme, has_touch=touch)
        context.set_default_timeout(PATIENCE_MS)
        if account:
            context.add_cookies([{"name": "session", "value": session_cookie(account), "url": app.url}])

        def keep_from_leaving(route):
            if not on_space:  # on a Space, Gradio itself loads helpers from the Hub
                self.problems.append(f"request to {route.request.url}")
            route.fulfill(json={"id": "owner/tinyboard", "author": "owner", "likes": 0})

        context.route(lambda url: not url.startswith(app.url), keep_from_leaving)
        self.page = context.new_page()
        self.page.on(
            "console", lambda entry: entry.type == "error" and self.problems.append(f"{entry.text} {entry.location}")
        )
        self.page.on("pageerror", lambda error: self.problems.append(error.stack))
        self.page.on("dialog", lambda dialog: (self.problems.append("a script ran"), dialog.dismiss()))
        self.page.goto(f"{app.url}/?{query}")
        if login:
            self.page.get_by_label("username").fill(login[0])
            self.page.get_by_label("password").fill(login[1])
            self.page.get_by_role("button", name="Login").click()
        self.page.wait_for_selector("#status [data-loaded]", state="attached")
        self.problems = [problem for problem in self.problems if not (login and "401" in problem)]

    def leave(self):
        """Close the page before its app stops. Closing aborts Gradio's streams, which it reports as errors."""
        seen = [problem for problem in self.problems if not any(text in problem for text in HARMLESS)]
        self.page.context.close()
        self.problems = seen

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).locator("visible=true")

    def open_tab(self, title):
        self.page.get_by_role("tab", name=title, exact=True).click()

    def press(self, name):
        self.page.get_by_role("button", name=name).locator("visible=true").last.click()

    def follow(self, text):
        self.page.get_by_role("link", name=text).first.click()

    def choose(self, label, option):
        self.field(label).click()
        self.page.get_by_role("option", name=option).first.click()

    def drop(self, *paths):
        self["#score-tab input[type=file]"].first.set_input_files(paths)

    def drag_in(self, *paths):
        """Drag files or folders from the desktop to the page, through the browser's own handling of a drop."""
        zone = self["#drop button:has(input[type=file])"]
        zone.scroll_into_view_if_needed()
        box, session = zone.bounding_box(), self.page.context.new_cdp_session(self.page)
        middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": step, "data": data, **middle})

    def choose_folder(self, path):
        with self.page.expect_file_chooser() as chooser:
            self.press("Choose a folder")
        chooser.value.set_files(path)

    def paste(self, scores, benchmark=None):
        self.fill({"Or paste scores": json.dumps(scores)})
        if benchmark:
            self.choose("Benchmark", benchmark)
        self.press("Score the pasted text")

    def submit(self):
        self.button("Submit").click()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def fill(self, fields):
        for label, text in fields.items():
            box = self.field(label)
            # Gradio sets a box's value again within two frames of first showing it, sooner than a person can type.
            box.evaluate("async () => { for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame); }")
            box.fill(text)

    def withdraw(self):
        self.button("Withdraw").click()
        self.button("Yes, withdraw it").click()

    def middle_of(self, plot, point):
        """Return where a point of a plot is, once that has settled."""
        # Gradio resizes a plot just after drawing it, and Plotly drops a click made during a resize.
        # Resizing now replaces Gradio's pending resize, and lets us wait until it is done.
        self[f"{plot} .js-plotly-plot"].evaluate("async (plot) => { await Plotly.Plots.resize(plot); }")
        box = self[f"{plot} .scatterlayer .point"].nth(point).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def sees(self, selector, text):
        expect(self[selector]).to_contain_text(text)

    def sees_plots(self, count):
        expect(self[".js-plotly-plot:visible:has(.main-svg)"]).to_have_count(count)
