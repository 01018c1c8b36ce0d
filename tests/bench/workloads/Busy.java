import java.util.Random;
import java.util.TreeMap;
import java.util.stream.Collectors;

// Formats, groups and sorts words until it is ended, which keeps the JIT and the collector at work.
public class Busy {
  static volatile int size;

  public static void main(String[] arguments) {
    for (Random random = new Random(1);;)
      size = random.ints(20000, 0, 5000)
                 .mapToObj(number -> String.format("word %x", number).replaceAll("[0-3]+", "-"))
                 .collect(Collectors.groupingBy(word -> word, TreeMap::new, Collectors.counting()))
                 .size();
  }
}
