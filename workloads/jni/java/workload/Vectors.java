package workload;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Arithmetic on the host and on a GPU, by the native libraries of this jar. */
public final class Vectors {
  static {
    try {
      Path folder = Files.createTempDirectory("vectors");
      folder.toFile().deleteOnExit();
      unpack("libvectors.so", folder);
      // Only the stub is loaded by name. The JVM finds each method in the library below it.
      System.load(unpack("libvectorsjni.so", folder).toString());
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private Vectors() {}

  /** What the CUDA runtime says of this machine: cudaSuccess where it has a usable GPU. */
  public static native String gpuStatus();

  public static native long sumOfSquaresOnHost(int[] values);

  /** Throws IllegalStateException, with the name of the CUDA error, where a call fails. */
  public static native long sumOfSquaresOnGpu(int[] values);

  private static Path unpack(String name, Path folder) throws IOException {
    Path file = folder.resolve(name);
    try (InputStream library = Vectors.class.getResourceAsStream("/native/" + name)) {
      if (library == null) {
        throw new IOException("the jar has no native/" + name);
      }
      Files.copy(library, file);
    }
    file.toFile().deleteOnExit();
    return file;
  }
}
