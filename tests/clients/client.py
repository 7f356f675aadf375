"""The Python client on three real nodes. `tests/clients.rs` starts them."""

import concurrent.futures
import contextlib
import http.server
import io
import json
import math
import os
import signal
import threading
import time
import unittest
from pathlib import Path

import taskgrove

SQUARE = """
export function compute(n) {
  console.log(`squaring ${n} \\x1b[2J`);
  if (n === "for ever") for (;;);
  if (n < 0) throw new Error("negative");
  return n === null ? null : n * n;
}
"""


class Client(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster = taskgrove.Cluster()
        Path("square.js").write_text(SQUARE)
        cls.cluster.register("square.js")

    def tearDown(self):
        self.assertEqual(self.cluster.status()["jobs"], [])

    def test_an_integral_is_a_float_with_its_error(self):
        area = self.cluster.integrate("sin(x)", 0, "pi")
        self.assertLessEqual(abs(area - 2), area.error)
        self.assertTrue(area.converged)
        self.assertEqual(self.cluster.integrate("x", 0, 1, open=True, check=5).unconfirmed, 0)
        self.assertAlmostEqual(self.cluster.integrate("exp(-x)", 0, math.inf), 1, 12)
        over = {"x": (0, 1), "y": (0, "x")}
        self.assertAlmostEqual(self.cluster.integrate("x*y", over=over), 1 / 8, 11)
        wave = self.cluster.integrate("lambda t: exp(1j*k*t)", 0, "pi/4", let={"k": 2})
        self.assertLessEqual(abs(wave - (0.5 + 0.5j)), wave.error + 1e-16)
        cauchy = self.cluster.integrate("1/x", -1, 2, principal_value=True)
        self.assertAlmostEqual(cauchy, math.log(2), 12)
        with self.assertRaisesRegex(taskgrove.NotConverged, "diverges"):
            self.cluster.integrate("1/x", 0, 1)
        with self.assertRaisesRegex(taskgrove.ApiError, "two ways"):
            self.cluster.integrate("1/2x", 0, 1)

    def test_prototypes_run_by_name_or_from_a_file(self):
        self.assertEqual(self.cluster.run("determinant", [[1, 2], [3, 4]], replicas=2), -2)
        self.assertEqual(self.cluster.run("square.js", 12), 144)
        self.assertIsNone(self.cluster.run("square", None))
        self.assertIn("square", [each["name"] for each in self.cluster.prototypes()])

    def test_two_users_run_their_own_files_of_one_name(self):
        other = taskgrove.Cluster(token=os.environ["OTHER_TOKEN"])
        Path("theirs").mkdir()
        Path("theirs/square.js").write_text("export const compute = (n) => n + 1;")
        self.assertEqual(other.run("theirs/square.js", 7), 8)
        self.assertEqual(self.cluster.run("square", 7), 49)
        with self.assertRaisesRegex(taskgrove.ApiError, "belongs to the token a"):
            other.register("theirs/square.js")

    def test_map_keeps_the_order_and_leaves_no_job(self):
        before = self.cluster.jobs()
        self.assertEqual(self.cluster.map("square", range(30)), [n * n for n in range(30)])
        self.assertEqual(self.cluster.jobs(), before)

    def test_equal_inputs_of_a_map_are_different_samples_and_the_same_each_time(self):
        Path("draw.js").write_text("export const compute = () => Math.random();")
        first, again, other = (self.cluster.map("draw.js", [0] * 5, seed=n) for n in [0, 0, 1])
        self.assertEqual(first, again)
        self.assertEqual(len({*first, *other}), 10)

    def test_a_failure_carries_its_log_and_ends_a_map(self):
        with self.assertRaisesRegex(taskgrove.JobFailed, "(?s)negative.*log: squaring -1") as seen:
            self.cluster.map("square", ["for ever", -1])
        self.assertEqual(seen.exception.log, "squaring -1 \x1b[2J\n")
        self.assertNotIn("\x1b", str(seen.exception))

    def test_futures_complete_fail_and_cancel(self):
        endless, failing, *rest = (self.cluster.submit("square", n) for n in ["for ever", -1, 2, 3])
        self.assertEqual({f.result() for f in concurrent.futures.as_completed(rest)}, {4, 9})
        self.assertIsInstance(failing.exception(), taskgrove.JobFailed)
        self.assertFalse(rest[0].cancel())
        self.assertTrue(endless.cancel())
        self.assertEqual(concurrent.futures.wait([endless]).done, {endless})
        self.assertEqual(self.cluster.job(endless.id)["state"], "cancelled")

    def test_a_job_is_fetched_and_deleted_by_its_id(self):
        job = self.cluster.submit("square", 5).id
        self.assertEqual(taskgrove.Cluster().result(job), 25)
        self.assertIn("squaring 5", self.cluster.log(job)[0]["log"])
        self.cluster.delete(job)
        with self.assertRaises(taskgrove.ApiError) as seen:
            self.cluster.job(job)
        self.assertEqual(seen.exception.status, 404)

    def test_a_file_comes_back_as_it_was_uploaded(self):
        Path("sent").write_bytes(bytes(range(251)) * 5000)
        self.cluster.download(self.cluster.upload("sent"), "received")
        self.assertEqual(Path("received").read_bytes(), Path("sent").read_bytes())

    def test_a_large_body_outlasts_the_time_for_connecting(self):
        class SlowNode(http.server.BaseHTTPRequestHandler):
            def do_GET(self, answer=b'{"urls": []}'):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + answer)

            def do_POST(self):
                time.sleep(4)
                count = len(self.rfile.read(int(self.headers["Content-Length"])))
                self.do_GET(b'{"name": "%d"}' % count)

        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), SlowNode) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            cluster = taskgrove.Cluster(f"127.0.0.1:{server.server_port}")
            self.assertEqual(cluster.upload(bytes(50_000_000)), "50000000")
            server.shutdown()

    def test_a_slow_job_shows_a_bar(self):
        with (
            contextlib.redirect_stderr(io.StringIO()) as screen,
            self.assertRaisesRegex(taskgrove.JobFailed, "time"),
        ):
            taskgrove.Cluster(progress=True).run("square", "for ever", timeout=0.5)
        self.assertRegex(screen.getvalue(), r"0% \|.*\| 0 tasks")

    def test_a_wrong_token_is_refused_at_once(self):
        with self.assertRaisesRegex(taskgrove.ApiError, "token is unknown"):
            taskgrove.Cluster(token="tg_0")

    # Tests run in the order of their names.
    def test_with_the_master_dead_a_job_goes_on_at_another_node(self):
        future = self.cluster.submit("pi", {"samples": 100_000_000, "seed": 1})
        master = self.cluster.status()["master"]
        os.kill(json.loads(os.environ["NODE_PROCESSES"])[master], signal.SIGKILL)
        self.assertEqual(self.cluster.map("square", range(9)), [n * n for n in range(9)])
        self.assertAlmostEqual(future.result()["estimate"], math.pi, 2)
        self.assertNotEqual(self.cluster.status()["master"], master)
        with self.assertRaises(taskgrove.Unreachable):
            taskgrove.Cluster()


unittest.main()
