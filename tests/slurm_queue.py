"""A real SLURM of one node, which listens only on loopback and keeps to one folder."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

SETTINGS = """ClusterName=local
SlurmctldHost={host}({address})
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=localhost NodeAddr={address} NodeHostname={host} CPUs=2 RealMemory=8000
PartitionName=normal Nodes=localhost Default=YES MaxTime=1-00:00:00
PartitionName=short Nodes=localhost MaxTime=01:00:00
"""
PATH = f"{os.environ['PATH']}{os.pathsep}/usr/sbin"


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def until(happened, seconds=120):
    """The limit only keeps a broken test from hanging."""
    end = time.monotonic() + seconds
    while not happened():
        assert time.monotonic() < end, "it never happened"
        time.sleep(0.2)


def own_address():
    return socket.gethostbyname(socket.gethostname())


def why_no_queue():
    if not all(
        shutil.which(name, path=PATH) for name in ("munged", "slurmctld", "slurmd", "sinfo")
    ):
        return "SLURM is not installed"
    if not own_address().startswith("127."):
        return "SLURM listens at the address of this computer's name, which is not on loopback"
    return None


def free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


@contextmanager
def running_queue(folder):
    """Yield the daemons. SLURM_CONF must name slurm.conf in the folder."""
    names = {"host": socket.gethostname().partition(".")[0], "user": getpass.getuser()}
    settings = SETTINGS.format(**names, address=own_address(), folder=folder, ports=free_ports())
    (folder / "slurm.conf").write_text(settings)
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    with ExitStack() as stack:

        def start(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            daemon = stack.enter_context(
                subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {"PATH": PATH})
            )
            stack.callback(daemon.terminate)
            return daemon

        start("mungekey", "--create", f"--keyfile={folder}/key").wait()
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/socket", *files)
        until((folder / "socket").exists)
        daemons = [start("slurmctld", "-D"), start("slurmd", "-D", "-N", "localhost")]
        until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle")
        yield daemons
