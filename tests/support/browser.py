"""Headless Chromium, for the tests, the benchmark and the screenshot of the explorer."""

import os
import shutil
from collections.abc import Callable

from selenium.common import TimeoutException
from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking "
    "disable-component-update disable-sync disable-dev-shm-usage window-size=1280,1000"
)


def program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise FileNotFoundError(f"{name} is not on the path; on Debian, install chromium-driver")
    return path


class Browser(WebDriver):
    def __init__(self) -> None:
        options = Options()
        options.binary_location = program("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        # As root, Chromium does not start with its sandbox.
        for flag in FLAGS.split() + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        super().__init__(options, Service(program("chromedriver")))

    def one(self, selector: str) -> WebElement:
        return self.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map(it => it.textContent)"
        return list(self.execute_script(script, selector))

    def until(self, condition: Callable[[], object]) -> None:
        try:
            WebDriverWait(self, 60, 0.02).until(lambda _: condition())
        except TimeoutException:
            raise AssertionError(f"it never came; the page has:\n{self.one('body').text}") from None

    def shows(self, selector: str, text: str) -> None:
        self.until(lambda: any(text in it for it in self.texts(selector)))

    def press(self, *keys: str) -> None:
        ActionChains(self).send_keys(*keys).perform()
