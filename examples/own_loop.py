"""Three lines add a platform to a PyBullet script that has its own client, bodies and loop."""

import pybullet as p

import bulletmovers as bm

client = p.connect(p.DIRECT)
p.setGravity(0, 0, -9.81)
deck = p.createMultiBody(0, p.createCollisionShape(p.GEOM_BOX, halfExtents=(1, 1, 0.1)))
crate = p.createMultiBody(1, p.createCollisionShape(p.GEOM_BOX, halfExtents=(0.2, 0.2, 0.2)), -1, (0, 0, 0.3))

world = bm.World.attach(client)  # 1
bm.MovingPlatform(world.kinematic(deck), [(3, 0, 1)])  # 2
for _ in range(1200):
    with world.tick():  # 3
        p.stepSimulation()

x, y, z = p.getBasePositionAndOrientation(crate)[0]
print(f"the crate is at x = {x:.3f}, z = {z:.3f}")
assert abs(x - 3) < 0.001
p.disconnect()
