"""qk-run as a process: its files, descriptors, signals and limits. The arguments are the program
and the folder of the digits model."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

RUNNER, DIGITS = (Path(argument).resolve() for argument in sys.argv[1:3])
SANITIZED = "--sanitized" in sys.argv
ENDINGS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE, signal.SIGALRM]


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def report_in(text):
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]


class Process(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        for name in ("model.onnx", "images.npy", "labels.npy"):
            shutil.copyfile(DIGITS / name, name)

    def shell(self, line, status=0):
        """Runs a line of bash, in which `run` is qk-run on the model."""
        script = f'run() {{ "$0" model.onnx "$@"; }}; {line}'
        done = subprocess.run(
            ["bash", "-c", script, RUNNER], capture_output=True, text=True, timeout=60
        )
        self.assertEqual(done.returncode, status, f"{line}: {done.stderr}")
        return done

    def refuse(self, line, words):
        before = contents()
        done = self.shell(line, 1)
        self.assertIn(words, done.stderr)
        self.assertNotIn("time:", done.stdout, "it ran first")
        self.assertEqual(contents(), before)

    def test_a_cache_changes_no_result(self):
        self.shell("run images.npy --out plain")

        def run_cached(options=""):
            done = self.shell(f"run images.npy --cache cache --out cached {options}")
            self.shell("cmp plain/output_0.npy cached/output_0.npy")
            return done.stdout, Path("cache").stat().st_ino

        first, second = run_cached(), run_cached()
        self.assertNotIn("the cache", first[0] + second[0])
        self.assertEqual(first[1], second[1])
        other = run_cached("--isa portable")
        self.assertEqual("converted" in other[0], "isa: portable" not in first[0])
        self.assertEqual(other[1], first[1])
        self.assertIn("other weights or options", run_cached("--compact")[0])
        os.truncate("cache", 1000)
        self.assertIn("cut short, at 1000 of", run_cached()[0])
        for name in ("model.onnx", "images.npy"):
            self.refuse(f"run images.npy --cache {name}", "no cache")
        self.refuse("run --cache cache --report cache", "clashes")
        self.refuse("trap '' XFSZ; ulimit -f 1; run --cache new/cache > /dev/null", "too large")

    def test_a_report_on_standard_output_keeps_the_log_and_its_order(self):
        os.symlink("/dev/stdout", "link")
        for name in ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link", "log"):
            for line in (
                f"echo first > log; run --report {name} >> log; echo last >> log",
                f"{{ echo first; run --report {name}; echo last; }} > log",
            ):
                self.shell(line)
                log = Path("log").read_text()
                self.assertRegex(log, r"(?s)\Afirst\n.*\ntime: [^\n]*\n\{.*\]\}\nlast\n\Z", line)
        self.assertTrue(os.path.islink("link"))

    def test_other_descriptors(self):
        for name, n in (("/dev/stderr", 2), ("/dev/fd/7", 7), ("/proc/self/fd/7", 7)):
            self.shell(f"{{ echo first >&{n}; run --report {name}; echo last >&{n}; }} {n}> log")
            self.assertRegex(Path("log").read_text(), r"(?s)\Afirst\n\{.*\]\}\nlast\n\Z")
        self.shell("echo first > log; exec 7>> log; run --report /proc/$$/fd/7; true")
        self.assertRegex(Path("log").read_text(), r"\Afirst\n\{")
        self.refuse("run --report /dev/fd/9 9>&-", "not open")
        self.refuse("run --report /dev/stdin < log", "/dev/stdin: cannot write")

    def test_a_fifo_and_a_device_stay_what_they_are(self):
        self.shell("mkfifo fifo; cat fifo > copy & run --report fifo; wait")
        self.assertEqual(len(report_in(Path("copy").read_text())["steps"]), 8)
        self.assertTrue(Path("fifo").is_fifo())
        self.shell("mkdir o; ln -s /dev/null o/output_0.npy; run --out o --report o/output_0.npy")
        self.assertTrue(Path("o/output_0.npy").is_char_device())

    def test_a_link_stays_a_link_and_a_file_keeps_its_mode(self):
        self.shell("ln -s target link; run --report link; chmod 600 target; run --report link")
        self.assertTrue(os.path.islink("link"))
        self.assertIn("steps", report_in(Path("target").read_text()))
        self.assertEqual(os.stat("target").st_mode & 0o777, 0o600)

    def test_no_input_is_replaced(self):
        self.shell("run images.npy --out first; mkdir o")
        run = "run images.npy --labels labels.npy --expect first/output_0.npy"
        for name in ("model.onnx", "images.npy", "labels.npy", "first/output_0.npy"):
            self.refuse(f"{run} --report new/../{name}", f"it is the input {name}")
            for link in (os.link, os.symlink):
                for option, path in (
                    ("--report o/r", "o/r"),
                    ("--out o", "o/output_0.npy"),
                    ("--dump o", "o/0001_qconv.npy"),
                ):
                    link(os.path.abspath(name), path)
                    self.refuse(f"{run} {option}", f"{path}: cannot write it: it is the input")
                    os.remove(path)
        self.refuse("run --report /dev/fd/7 7>> model.onnx", "it is the input")

    def test_no_read_only_file_is_replaced(self):
        self.shell("run --out o --dump d --report r; ln -s r link; chmod a-w r o/* d/0003*")
        for option in ("--report r", "--report link", "--out o", "--dump d"):
            self.refuse(f"run images.npy {option}", "read-only")

    def test_two_outputs_cannot_be_one_file(self):
        os.symlink("o/output_0.npy", "link")
        for options in (
            "--out o --report ./o//output_0.npy",
            "--out o --report link",
            "--out o --report o",
            "--out o --report o/output_0.npy/r",
            "--dump d --report d/0000_quantize.npy",
            "--dump r/d --report r",
        ):
            self.refuse(f"run {options}", "clashes with the output")
        self.shell("run --out o")
        self.refuse("run --out o --report /dev/fd/7 7>> o/output_0.npy", "clashes with the output")

    def test_bad_paths_are_refused_before_the_run(self):
        self.shell("ln -s loop loop; ln -s nowhere dangling")
        for options, words in (
            ("--out model.onnx", "is not a folder"),
            ("--dump model.onnx/d", "is not a folder"),
            ("--out dangling", "is not a folder"),
            ("--out /dev/null", "is not a folder"),
            ("--report .", "it is a folder"),
            ("--report new/", "it is a folder"),
            ("--report loop", "loop: cannot write"),
            ("--report " + "long" * 99, "cannot write"),
            ("--report /proc/r", "cannot write"),
        ):
            self.refuse(f"run {options}", words)

    def test_stale_results_are_named_and_kept(self):
        self.assertNotIn("earlier", self.shell("run --out o --dump d; run --out o --dump d").stdout)
        self.shell("touch o/output_1.npy o/output_x.npy o/1.npy d/0001_qdense.npy d/0099_Add.npy")
        before = set(contents())
        out = self.shell("run --out o --dump d").stdout
        self.assertIn("note: o keeps results of an earlier run: output_1.npy\n", out)
        self.assertIn("earlier run: 0001_qdense.npy, 0099_Add.npy\n", out)
        self.assertEqual(set(contents()), before)

    def start_and_wait_for_drafts(self, disposition):
        """Nothing reads the FIFO, so the run stops with its drafts written."""
        child = subprocess.Popen(
            [RUNNER, "model.onnx", "--threads=2", "--dump=d/e", "--out=new", "--report=fifo"],
            stdout=subprocess.PIPE,
            preexec_fn=lambda: [signal.signal(number, disposition) for number in ENDINGS],
        )
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        deadline = time.monotonic() + 60
        while not list(Path().glob("new/.qk-run-*")):
            self.assertIsNone(child.poll())
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.002)
        return child

    def test_a_signal_leaves_nothing_and_keeps_its_status(self):
        os.mkfifo("fifo")
        before = contents()
        for number in ENDINGS:
            child = self.start_and_wait_for_drafts(signal.SIG_DFL)
            child.send_signal(number)
            self.assertEqual(child.wait(60), -number)
            self.assertEqual(contents(), before)

    def test_an_ignored_signal_stays_ignored(self):
        os.mkfifo("fifo")
        child = self.start_and_wait_for_drafts(signal.SIG_IGN)
        child.send_signal(signal.SIGHUP)
        self.shell("cat fifo")
        self.assertEqual(child.wait(60), 0)
        self.assertEqual(os.listdir("new"), ["output_0.npy"])

    def test_a_closed_pipe_leaves_nothing(self):
        before = contents()
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([RUNNER, "model.onnx", "--out", "o"], stdout=writer, timeout=60)
        os.close(writer)
        self.assertEqual((done.returncode, contents()), (-signal.SIGPIPE, before))

    def test_a_failed_write_is_status_1(self):
        for line in ("run --out o > /dev/full", "run --help > /dev/full", "run --out o >&-"):
            self.refuse(line, "qk-run: cannot write to standard output")
        self.refuse("run --out o --report /dev/full > /dev/null", "/dev/full: cannot write")
        self.refuse("trap '' XFSZ; ulimit -f 1; run images.npy --dump d > /dev/null", "too large")

    @unittest.skipIf(SANITIZED, "sanitizers need more address space")
    def test_refusals_need_little_memory(self):
        header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (1, 3, 8000, 8000)}\n"
        with open("big.npy", "wb") as file:
            file.write(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header)
            file.truncate(file.tell() + 3 * 8000 * 8000 * 4)
        large = "--shape image=500000x1x8x8"
        for options, words in (
            ("--shape image=1x3x8000x8000", "the model wants [batch, 1, 8, 8]"),
            ("big.npy", "the model wants [batch, 1, 8, 8]"),
            ("--shape image=16000000x1x8x8", "size limit"),
            ("--expect big.npy", "the output has [1, 10]"),
            (f"{large} --expect labels.npy", "the output has [500000, 10]"),
            (f"{large} --labels labels.npy", "360 labels do not fit"),
            (f"{large} --report model.onnx", "it is the input"),
            (f"{large} --dump model.onnx", "is not a folder"),
        ):
            self.assertIn(words, self.shell(f"ulimit -v 100000; run {options}", 1).stderr)

    @unittest.skipIf(SANITIZED, "sanitizers need more address space")
    def test_threads_that_cannot_start_are_not_the_models_fault(self):
        errors = self.shell("ulimit -v 100000; run --threads 1024", 1).stderr
        self.assertIn("--threads 1024", errors)
        self.assertNotIn("model.onnx", errors)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
