"""A controller of one's own: a raft that sinks under its load and bobs back, rolled back and replayed."""

import bulletmovers as bm


class Raft(bm.Controller):
    """A damped spring that each rider presses down by `sink` metres."""

    def __init__(self, body: bm.KinematicBody, sink: float = 0.1) -> None:
        super().__init__(body.world, body)
        self.body, self.sink, self.home = body, sink, body.get_pivot()
        self.depth = self.speed = 0.0
        self.riders = 0
        self.settled = bm.Signal()
        self.connections = [
            body.boarded.connect(lambda body_id: self.count(1)),
            body.left.connect(lambda body_id: self.count(-1)),
        ]
        self.sleep()

    def count(self, change: int) -> None:
        self.riders += change
        self.wake()

    def tick(self, dt: float) -> None:
        error = self.riders * self.sink - self.depth
        self.speed += (16 * error - 4 * self.speed) * dt
        self.depth += self.speed * dt
        self.body.pivot_to(self.home - (0, 0, self.depth))
        if abs(error) + abs(self.speed) < 1e-4:
            self.sleep()
            self.settled.fire(self.depth)

    def destroy(self) -> None:
        for connection in self.connections:
            connection.disconnect()
        super().destroy()


with bm.World() as world:
    raft = Raft(world.kinematic(world.load_urdf("platform.urdf")))
    crates = [world.load_urdf("crate.urdf", (x, 0, z)) for x, z in [(-0.5, 0.5), (0.5, 3)]]
    raft.settled.connect(lambda depth: print(f"{world.time:.2f} s: it floats {depth:.2f} m deep"))
    start, ends = world.snapshot(), []
    for _ in range(2):
        world.run(8)
        ends.append([world.get_pivot(crate) for crate in crates])
        raft.destroy()
        world.restore(start)  # revives the raft, with its handlers
    assert ends[0] == ends[1]
    assert abs(ends[0][0].position[2] - 0.1) < 0.001
