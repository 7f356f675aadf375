// Every file of tests. They are loaded together, or the run could end before the last is known.

import "./results.js";
import "./programs.js";
import "./engine.js";
import "./page.js";
import "./profile.js";
import "./routes.js";
import "./churn.js";
import "./embed.js";
import "./dashboard.js";
import "./operating.js";
