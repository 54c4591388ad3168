"""A throwaway PostgreSQL on loopback, from the server programs on this machine. The benchmarks use it too."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

HOW_TO_GET = "PostgreSQL's server programs were not found: `apt install postgresql` or `brew install postgresql`"


def find_programs():
    places = [*sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"), reverse=True), shutil.which("initdb")]
    places += glob.glob("/usr/pgsql-*/bin/initdb") + glob.glob("/opt/homebrew/opt/postgresql*/bin/initdb")
    folders = (Path(place).resolve().parent for place in places if place)
    return next((folder for folder in folders if (folder / "postgres").exists()), None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class PostgresServer:
    def __init__(self, settings="-c fsync=off", *, copy_of=None, log_megabytes=16):
        """With `copy_of`, it is a streaming replica of that server."""
        self.programs = find_programs()
        if self.programs is None:
            raise RuntimeError(HOW_TO_GET)
        self.settings = settings
        self.copy_of = copy_of
        self.log_megabytes = log_megabytes
        self.port = free_port()
        self.address = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="history-search-pg-"))
        self.data = self.folder / "data"
        # The server refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)

    def run(self, program, *arguments, check=True, prefix=()):
        command = [*prefix, self.programs / program, *map(str, arguments)]
        done = subprocess.run(command, user=self.user, cwd=self.folder, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def start(self, *, max_file_bytes=None):
        prefix = ["sh", "-c", f'ulimit -f {max_file_bytes // 512}; exec "$@"', "sh"] if max_file_bytes else []
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' {self.settings}"
        self.run("pg_ctl", "start", "-w", "-D", self.data, "-l", self.folder / "log", "-o", options, prefix=prefix)

    def stop(self, mode="fast"):
        self.run("pg_ctl", "stop", "-w", "-D", self.data, "-m", mode, check=False)

    @contextmanager
    def frozen(self):
        """The server still accepts connections, but answers nothing."""
        postmaster = int((self.data / "postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        pids = [postmaster]
        try:
            pids += _children(postmaster)
            _send(pids, signal.SIGSTOP)
            yield
        finally:
            _send(pids, signal.SIGCONT)

    def new_schema(self, name):
        execute(self.address, f"CREATE SCHEMA {name}")
        return f"{self.address}?options=-csearch_path%3D{name}"

    def __enter__(self):
        if self.copy_of:
            self.run("pg_basebackup", "-D", self.data, "-d", self.copy_of.address, "-R", "-c", "fast", "--no-sync")
        else:
            options = ["-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync", f"--wal-segsize={self.log_megabytes}"]
            self.run("initdb", "-D", self.data, "-U", "postgres", *options)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)


def execute(address, sql, parameters=None):
    import psycopg

    with psycopg.connect(address, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters)
        return cursor.fetchall() if cursor.description else None


def _children(parent):
    if (listed := Path(f"/proc/{parent}/task/{parent}/children")).exists():
        return [int(pid) for pid in listed.read_text().split()]
    return [int(pid) for pid in subprocess.run(["pgrep", "-P", str(parent)], capture_output=True).stdout.split()]


def _send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
