// Every file of tests. They are loaded together, or the run could end before the last is known.

import "./results.js";
import "./page.js";
import "./profile.js";
import "./routes.js";
import "./churn.js";
import "./embed.js";
import "./dashboard.js";
