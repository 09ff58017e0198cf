// One process, so that the tests share a browser.
import "./figures.mjs";
import "./views.mjs";
