"""A level with a controller of every kind, for the tests of world states. Its stored state is a fixture."""

import bulletmovers as bm
from bulletmovers import CFrame
from scenes import bodies, motions


class Gate(bm.Controller, portable=True):
    """A user's controller, which slides at a speed that it is told."""

    def __init__(self, body):
        self.body, self.speed = body, 0.0
        super().__init__(body.world, body)

    def tick(self, dt):
        self.body.pivot_to(self.body.get_pivot() + (self.speed * dt, 0, 0))

    def get_state(self):
        return {"speed": self.speed}

    def set_state(self, state):
        self.speed = float(state["speed"])


class Level:
    def __init__(self, world):
        self.world, self.riders, self.decks = world, [], []
        bodies.ground(world)
        ship, hoist = self.deck((8, 8, 0.2), 0), self.deck(at=(2, 2, 2.5))
        bm.Playback(ship, lambda t: CFrame((0, 0, 1.9)) * motions.six_dof(0.5 * t))
        stops = [hoist.get_pivot(), hoist.get_pivot() + (0, 0, 3)]
        self.hoist = bm.MovingPlatform(hoist, stops, mode="call", relative_to=ship)
        self.button = bm.Zone(world, (1, 1, 2), (0, -2, 1), part=ship)
        self.button.entered.connect(lambda body_id: self.hoist.go_to(1))
        self.sailor = bm.AgentMover(bm.MovementAgent(world, ship.get_pivot() * (-3, -2, 0.1)), speed=0.5)
        self.ship = ship

        self.ferry = bm.MovingPlatform(self.deck(y=10), [(2, 10, 2), (0, 10, 2)], dwell=1, max_jerk=5)
        self.classic = bm.MovingPlatform(
            self.deck(y=14, load=False), [(9, 14, 2), (0, 14, 2)], max_acceleration=None
        )
        self.spinner = bm.Spinner(turntable := self.deck(y=18), (0, 0, 0.5))
        self.arm = bm.Motor6D(world, turntable, self.deck(at=(0, 18, 4), load=False), max_velocity=0.3)
        self.cart = bm.CFrameMover(self.deck(y=22), speed=1, turn_speed=0.5, max_acceleration=1)
        self.camera = bm.CFrameMover(bm.Pivot(), world=world, speed=1)
        curve = bm.Curve([(0, 30, 2), (3, 30, 2), (3, 33, 3)], blend_radius=1)
        self.follower = bm.CurveFollower(self.deck(y=30), curve, mode="ping_pong")
        keys = bm.Keyframes({0: (0, 38, 2), 3: (2, 38, 2), 4: (2, 38, 2), 7: (0, 38, 2)})
        self.film = bm.Playback(self.deck(y=38), keys, loop=True)
        self.gate = Gate(self.deck(y=42, load=False))
        self.belt = self.deck((9, 2, 0.2), 46, load=False)

        machine = bodies.machine(world)
        machine.teleport((0, -10, 1))
        bm.Playback(machine, None, joints=motions.work)
        self.decks.append(machine)
        slung = world.add_box((0.4, 0.4, 0.4), (0, 42, 1))
        self.rope = bm.Rope(
            bm.Attachment(world, self.gate.body, (0, 0, 0)), bm.Attachment(world, slung, (0, 0, 0))
        )
        self.imu = bm.Imu(bm.Attachment(world, slung, (0, 0, 0)))
        self.grip = bm.Weld(world, self.belt, world.add_box((0.4, 0.4, 0.4), (0, 48, 2)))

        self.jumper = bm.MovementAgent(world, (0, -20, 0), air_friction=0)
        self.car = bm.Vehicle(world, world.load_urdf("car.urdf", (0, -30, 0.2)))
        self.truck = bm.Vehicle(world, world.load_urdf("car.urdf", (0, -40, 0.2)))
        self.driver = bm.DirectlyTo(world, (9, -27, 0), vehicle=self.car)
        yard = bm.Navmesh.from_polygon([(12, -22), (24, -22), (24, -18), (12, -18)])
        self.navigator, self.runner = (
            bm.Navigator(world, yard),
            bm.AgentMover(bm.MovementAgent(world, (13, -20, 0))),
        )
        self.navigator.add_link((16, -20, 0), (18, -20, 0), seconds=0)
        walkers = self.sailor.agent, self.jumper, self.car, self.truck, self.runner.agent
        self.walkers = [each.body_id for each in walkers]

    def deck(self, size=(2, 2, 0.2), y=0, at=None, load=True):
        x, y, z = at or (0, y, 2)
        self.decks.append(deck := self.world.kinematic(self.world.add_box(size, (x, y, z))))
        if load:
            self.riders.append(self.world.add_box((0.4, 0.4, 0.4), (x + 0.3, y + 0.5, z + 0.3)))
        return deck

    def give_orders(self):
        """Set things going that were not part of building it."""
        self.sailor.follow([self.ship.get_pivot() * (x, -2, 0.1) for x in (0, 2)], relative_to=self.ship)
        self.cart.follow([bm.Waypoint((3, 22, 2), label={"stop": "mill"}), (3, 25, 2)])
        self.camera.follow([(5, 0, 0), (5, 9, 0)])
        self.truck.track(bm.plan_motion(bm.Curve([(0, -40, 0), (6, -40, 0)]), speed=1, max_acceleration=1))
        self.arm.desired_angle, self.gate.speed, self.belt.surface_velocity = 2, 0.1, (0.2, 0, 0)
        self.spinner.angular_velocity, self.grip.enabled = (0, 0, 0.6), False
        self.jumper.impulse = (1, 0, 6)
        self.navigator.send(self.runner, (23, -21, 0))
