"""franky-sim's Franka on 127.0.0.1, in a process of its own, which tests can push and trip."""

import json
import os
import queue
import select
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

HOST = "127.0.0.1"
HAND_DOWN = (0.0, 0.3, 0.0, -1.9, 0.0, 2.2, 0.7854)  # rad
PATIENCE = 120  # s, for a loaded machine


class Server:
    def __init__(self):
        self.process = None

    def renew(self):
        """Bring the arm home, and undo what a test has told the server or done to it."""
        if self.process is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self.process = subprocess.Popen([sys.executable, __file__], **pipes)
        self.tell(home=True, frozen=False, state={}, slowdown=1)

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def tell(self, **orders):
        """Return once the server has done these. `serve` lists them."""
        print(json.dumps(orders), file=self.process.stdin, flush=True)
        assert select.select([self.process.stdout], [], [], PATIENCE)[0], "The server is silent."
        line = self.process.stdout.readline()
        assert line, "The server has ended. Is another on its port?"
        return json.loads(line)


@contextmanager
def running():
    # The ports are fixed, so workers and checkouts take turns.
    with FileLock(Path(tempfile.gettempdir()) / "tenonlab-franky-sim.lock"):
        server = Server()
        try:
            server.renew()
            yield server
        finally:
            server.kill()


@contextmanager
def same_priority():
    """Where it may, libfranka gives real-time priority to the thread that connects, for good."""
    policy = os.sched_getscheduler(0)
    priority = os.sched_getparam(0)
    try:
        yield
    finally:
        os.sched_setscheduler(0, policy, priority)


def serve():
    from franky_sim import SimulationServer
    from franky_sim.franka_robot_protocol import SetCollisionBehaviorCommand
    from franky_sim.mujoco_simulator import FrankaMujocoRobot, MujocoSimulator

    told = {"frozen": False, "state": {}, "slowdown": 1}
    heard = {}

    class Simulator(MujocoSimulator):
        def _step(self):
            if not told["frozen"]:
                super()._step()

    def note_thresholds(command, server, handle=SetCollisionBehaviorCommand.handle):
        heard["force_thresholds"] = command.upper_force_thresholds_nominal
        heard["torque_thresholds"] = command.upper_torque_thresholds_nominal
        handle(command, server)

    true_state = FrankaMujocoRobot.state.fget
    FrankaMujocoRobot.state = property(lambda robot: true_state(robot).replace(**told["state"]))
    SetCollisionBehaviorCommand.handle = note_thresholds

    orders = queue.Queue()

    def listen():
        for line in sys.stdin:
            orders.put(json.loads(line))
        orders.put(None)  # The tests are gone.

    threading.Thread(target=listen, daemon=True).start()
    with Simulator() as sim:
        sim.add_robot(initial_q=HAND_DOWN)
        with SimulationServer(sim, hostname_candidates=[HOST]) as server:
            arm = server.robot_servers[0]
            is_commanded = False
            while True:
                # In lockstep with the controller, which a busy machine then cannot make late.
                commands = arm._FrankaServer__udp_socket
                if commands is not None and arm.current_motion_id:
                    patience = 0.3 if is_commanded else 0
                    is_commanded = bool(select.select([commands], [], [], patience)[0])
                server.run_once(realtime=told["slowdown"])
                if orders.empty():
                    continue
                order = orders.get()
                if order is None:
                    return
                if order.pop("home", False):
                    sim.data.qpos[:7] = HAND_DOWN
                    sim.data.qvel[:] = 0
                    server.run_once()
                    arm.reset_state()
                if "joint_speeds" in order:
                    sim.data.qvel[:7] = order.pop("joint_speeds")
                if order.pop("trip", False):
                    arm.stop_motion()
                told.update(order)  # `frozen` holds the joints. `state` overrides what is sent.
                server.run_once()
                print(json.dumps({**heard, "moving": arm.current_motion_id > 0}), flush=True)


if __name__ == "__main__":
    serve()
