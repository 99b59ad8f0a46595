package workload;

import java.util.stream.IntStream;

/** Calls the native library and checks its answer. Usage: java -jar vectors.jar host|gpu */
public final class Main {
  private static final int COUNT = 100_000;

  private Main() {}

  public static void main(String[] arguments) {
    if (arguments.length != 1 || !arguments[0].matches("host|gpu")) {
      System.err.println("usage: java -jar vectors.jar host|gpu");
      System.exit(2);
    }
    String place = arguments[0];
    int[] values = IntStream.rangeClosed(1, COUNT).toArray();
    long expected = (long) COUNT * (COUNT + 1) * (2 * COUNT + 1) / 6;

    System.out.println("CUDA says " + Vectors.gpuStatus());
    long sum =
        place.equals("gpu") ? Vectors.sumOfSquaresOnGpu(values) : Vectors.sumOfSquaresOnHost(values);
    if (sum != expected) {
      System.err.println("the " + place + " gave " + sum + ", not " + expected);
      System.exit(1);
    }
    System.out.println("the " + place + " gave " + sum + ", which is right");
  }
}
