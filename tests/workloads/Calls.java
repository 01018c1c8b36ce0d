// Spends its time in leaf(), which only middle() calls.
public class Calls {
  static long sum;

  static void leaf() {
    for (int i = 0; i < 100000; i++)
      sum = sum * 31 + i;
  }

  static void middle() {
    for (int i = 0; i < 10; i++)
      leaf();
  }

  // These run once each, so they stay in the interpreter. One more local shifts its frame by a word.
  static void even() {
    for (int i = 0; i < 200; i++)
      middle();
  }

  static void odd() {
    for (int i = 0, count = 200; i < count; i++)
      middle();
  }

  public static void main(String[] arguments) {
    even();
    odd();
  }
}
