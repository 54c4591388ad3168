"""A throwaway PostgreSQL on loopback, from the server programs on this machine. The benchmarks use it too."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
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
    def __init__(self, settings="-c fsync=off"):
        self.programs = find_programs()
        if self.programs is None:
            raise RuntimeError(HOW_TO_GET)
        self.settings = settings
        self.port = free_port()
        self.address = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="history-search-pg-"))
        self.data = self.folder / "data"
        # The server refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)

    def run(self, program, *arguments, check=True):
        command = [self.programs / program, *map(str, arguments)]
        done = subprocess.run(command, user=self.user, cwd=self.folder, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' {self.settings}"
        self.run("pg_ctl", "start", "-w", "-D", self.data, "-l", self.folder / "log", "-o", options)

    def stop(self, mode="fast"):
        self.run("pg_ctl", "stop", "-w", "-D", self.data, "-m", mode, check=False)

    def new_schema(self, name):
        import psycopg

        with psycopg.connect(self.address, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.address}?options=-csearch_path%3D{name}"

    def __enter__(self):
        self.run("initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)
