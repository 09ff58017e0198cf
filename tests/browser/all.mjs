// One process, so that the tests share a browser.
import "./calls.mjs";
import "./figures.mjs";
import "./flows.mjs";
import "./holders.mjs";
import "./instructions.mjs";
import "./locks.mjs";
import "./views.mjs";
