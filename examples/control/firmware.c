/* Calls the file that controller.cc writes, as a control loop on a microcontroller would. Here the
 * sensors and the motor are a simulation, and the exit status says whether the pole was balanced.
 *
 *   cc -std=c99 -I. firmware.c controller.c -lm */

#include <math.h>

#include "controller.h"

static unsigned char work[CONTROLLER_WORK_BYTES] __attribute__((aligned(64)));

/* The angle counts from upright. */
static void simulate(float* error, float force, float seconds) {
  const float sine = -sinf(error[1]), cosine = -cosf(error[1]), spin = error[3];
  const float mass = 1 + 0.1f * sine * sine;
  const float push = force + 0.1f * sine * (0.5f * spin * spin + 9.81f * cosine);
  const float torque = -force * cosine - 0.05f * spin * spin * cosine * sine - 10.791f * sine;
  error[2] += seconds * push / mass;
  error[3] += seconds * torque / (0.5f * mass);
  error[0] += seconds * error[2];
  error[1] += seconds * error[3];
}

int main(void) {
  float error[CONTROLLER_IN_ERROR_COUNT] = {0.2f, -0.25f, 0, 0};
  for (int step = 0; step < 500; ++step) {
    float force, gains[CONTROLLER_OUT_GAINS_COUNT];
    if (controller(error, &force, gains, work) != 0) return 2;
    for (int part = 0; part < 10; ++part) simulate(error, force, 0.002f);
  }
  return fabsf(error[0]) < 0.01f && fabsf(error[1]) < 0.01f ? 0 : 1;
}
