/* Steps the bundle every 20 ms, and prints the likeliest digit after each second. The debugger's
   files stand in for a microphone and a display. */
#include <stdio.h>

#include "digits.h"

enum { STEPS_PER_SECOND = 50, DIGIT_COUNT = 10 };

static digits_stream stream;

static int likeliest(const float* scores) {
  int best = 0;
  for (int digit = 1; digit < DIGIT_COUNT; ++digit) {
    if (scores[digit] > scores[best]) best = digit;
  }
  return best;
}

int main(void) {
  FILE* microphone = fopen("microphone.bin", "rb");
  if (!microphone) {
    perror("microphone.bin");
    return 1;
  }
  digits_init(&stream);
  /* The build defines INPUT as in_features or in_samples. */
  for (int step = 1; fread(stream.INPUT, sizeof stream.INPUT, 1, microphone) == 1; ++step) {
    digits_step(&stream);
    if (step % STEPS_PER_SECOND == 0) printf("%d\n", likeliest(stream.out_logits));
  }
  return fclose(microphone);
}
