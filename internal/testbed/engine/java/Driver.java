import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.Period;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** The engine's side of the protocol that engine.go describes. */
abstract class Driver {
  record Column(String name, String type, String declared) {}

  record Result(List<Column> columns, List<Object> rows, List<String> kinds) {
    static final Result NONE = new Result(List.of(), List.of(), List.of());
  }

  abstract Result run(String statement) throws Exception;

  /** Turns the engine's own rows, maps and lists into Fields, Map and Iterable, and returns all else unchanged. */
  abstract Object unwrap(Object value);

  record Fields(String[] names, java.util.function.IntFunction<Object> values) {}

  final void serve() throws Exception {
    PrintStream replies = System.out;
    System.setOut(System.err);
    ObjectMapper json = new ObjectMapper();
    BufferedReader requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      Object reply;
      try {
        reply = run(json.readValue(line, String.class));
      } catch (Throwable failure) {
        StringWriter trace = new StringWriter();
        failure.printStackTrace(new PrintWriter(trace));
        reply = Map.of("error", trace.toString());
      }
      replies.write(json.writeValueAsBytes(reply));
      replies.println();
    }
    System.exit(0);
  }

  final Object plain(Object engineValue) {
    Object value = unwrap(engineValue);
    if (value instanceof Fields fields) {
      Map<String, Object> members = new LinkedHashMap<>();
      for (int i = 0; i < fields.names().length; i++) {
        members.put(fields.names()[i], plain(fields.values().apply(i)));
      }
      return members;
    } else if (value instanceof Map<?, ?> map) {
      List<Object> entries = new ArrayList<>();
      map.forEach((k, v) -> entries.add(plain(new Fields(new String[] {"key", "value"}, i -> i == 0 ? k : v))));
      return entries;
    } else if (value instanceof Iterable<?> list) {
      List<Object> elements = new ArrayList<>();
      list.forEach(element -> elements.add(plain(element)));
      return elements;
    } else if (value instanceof Float || value instanceof Double) {
      return Double.toString(((Number) value).doubleValue());
    } else if (value instanceof BigDecimal decimal) {
      return decimal.toPlainString();
    } else if (value instanceof LocalDate date) {
      return date.toEpochDay();
    } else if (value instanceof LocalDateTime wall) {
      return plain(wall.toInstant(ZoneOffset.UTC));
    } else if (value instanceof Instant instant) {
      return micros(instant.getEpochSecond(), instant.getNano());
    } else if (value instanceof LocalTime time) {
      return micros(time.toSecondOfDay(), time.getNano());
    } else if (value instanceof Duration interval) {
      return micros(interval.getSeconds(), interval.getNano());
    } else if (value instanceof Period interval) {
      return interval.toTotalMonths();
    } else if (value != null && value.getClass().isArray() && !(value instanceof byte[])) {
      return IntStream.range(0, Array.getLength(value)).mapToObj(i -> plain(Array.get(value, i))).toList();
    }
    return value;
  }

  private static BigDecimal micros(long seconds, int nanos) {
    BigDecimal fraction = nanos % 1_000 == 0 ? BigDecimal.valueOf(nanos / 1_000) : BigDecimal.valueOf(nanos, 3);
    return BigDecimal.valueOf(seconds).multiply(BigDecimal.valueOf(1_000_000)).add(fraction);
  }
}
