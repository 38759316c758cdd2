import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.math.BigDecimal;
import java.nio.file.*;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import org.apache.seatunnel.api.table.catalog.SeaTunnelDataTypeConvertorUtil;
import org.apache.seatunnel.api.table.type.*;
import org.apache.seatunnel.shade.com.typesafe.config.*;
import org.apache.seatunnel.transform.sql.zeta.ZetaSQLEngine;

/** Writes a line of JSON for each case of a file: `Answers sql|hocon CASES ANSWERS`. */
public class Answers {
  static final ObjectMapper JSON = new ObjectMapper();
  static final DateTimeFormatter TIMESTAMP = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSS");

  public static void main(String[] args) throws Exception {
    String cases = Files.readString(Path.of(args[1]));
    List<String> lines = new ArrayList<>();
    for (Object answer : args[0].equals("sql") ? queries(cases) : documents(cases)) {
      // By way of UTF-8, half a surrogate pair becomes a question mark, as it does in a sink.
      lines.add(new String(JSON.writeValueAsString(answer).getBytes("UTF-8"), "UTF-8"));
    }
    Files.write(Path.of(args[2]), lines);
    System.exit(0); // the SQL parser leaves threads behind
  }

  static List<Object> documents(String cases) {
    List<Object> answers = new ArrayList<>();
    for (String text : cases.split("(?m)^-----\n")) {
      try {
        answers.add(plain(ConfigFactory.parseString(text).resolve().root()));
      } catch (ConfigException e) {
        answers.add("refused");
      }
    }
    return answers;
  }

  static Object plain(ConfigValue value) {
    if (value instanceof ConfigObject object) {
      Map<String, Object> fields = new LinkedHashMap<>();
      object.unwrapped().keySet().forEach(key -> fields.put(key, plain(object.get(key))));
      return fields;
    } else if (value instanceof ConfigList list) {
      return list.stream().map(Answers::plain).toList();
    }
    return value.unwrapped() == null ? null : value.unwrapped().toString();
  }

  static List<Object> queries(String cases) throws Exception {
    List<Object> answers = new ArrayList<>();
    SeaTunnelRowType columns = null;
    List<SeaTunnelRow> rows = new ArrayList<>();
    for (String line : cases.lines().map(String::strip).toList()) {
      String[] words = line.split(" ", 2);
      switch (words[0]) {
        case "", "#", "differs" -> {}
        case "@zone" -> TimeZone.setDefault(TimeZone.getTimeZone(words[1]));
        case "@row" -> rows.add((SeaTunnelRow) read(columns, JSON.readTree(words[1])));
        case "@columns" -> {
          TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
          columns = row(words[1]);
          rows = new ArrayList<>();
        }
        default -> answers.add(answer(line, columns, rows));
      }
    }
    return answers;
  }

  /** Reads a list of columns, in which only those of the top have a space after their comma. */
  static SeaTunnelRowType row(String list) {
    String[] columns = list.split(", ");
    SeaTunnelDataType<?>[] types = new SeaTunnelDataType<?>[columns.length];
    for (int i = 0; i < columns.length; i++) {
      String[] parts = columns[i].split(" ", 2);
      columns[i] = parts[0];
      types[i] =
          parts[1].startsWith("ROW<")
              ? row(parts[1].substring(4, parts[1].length() - 1).replace(",", ", "))
              : SeaTunnelDataTypeConvertorUtil.deserializeSeaTunnelDataType(parts[0], parts[1]);
    }
    return new SeaTunnelRowType(columns, types);
  }

  /** Reads Arrow's JSON. */
  static Object read(SeaTunnelDataType<?> type, JsonNode node) {
    if (node.isNull()) {
      return null;
    } else if (type instanceof SeaTunnelRowType row) {
      Object[] fields = new Object[row.getTotalFields()];
      Arrays.setAll(fields, i -> read(row.getFieldType(i), node.isArray() ? node.get(i) : node.get(row.getFieldName(i))));
      return new SeaTunnelRow(fields);
    } else if (type instanceof MapType<?, ?> map) {
      Map<Object, Object> entries = new HashMap<>();
      node.forEach(entry -> entries.put(read(map.getKeyType(), entry.get("key")), read(map.getValueType(), entry.get("value"))));
      return entries;
    }
    String text = node.asText();
    return switch (type.getSqlType()) {
      case BOOLEAN -> (Object) Boolean.valueOf(text);
      case TINYINT -> Byte.valueOf(text);
      case SMALLINT -> Short.valueOf(text);
      case INT -> Integer.valueOf(text);
      case BIGINT -> Long.valueOf(text);
      case FLOAT -> Float.valueOf(text);
      case DOUBLE -> Double.valueOf(text);
      case DECIMAL -> new BigDecimal(text);
      case DATE -> LocalDate.parse(text);
      case TIMESTAMP -> LocalDateTime.parse(text.replace(' ', 'T'));
      default -> text;
    };
  }

  static Object answer(String sql, SeaTunnelRowType columns, List<SeaTunnelRow> rows) {
    Map<String, Object> answer = new LinkedHashMap<>(Map.of("sql", sql));
    boolean filters = sql.startsWith("WHERE ");
    ZetaSQLEngine engine = new ZetaSQLEngine();
    SeaTunnelRowType result;
    try {
      engine.init("t", "t", columns, filters ? "select 1 from t " + sql : "select " + sql + " as r from t");
      result = engine.typeMapping(new ArrayList<>());
    } catch (RuntimeException e) {
      return answer;
    }
    List<Object> values = new ArrayList<>();
    for (SeaTunnelRow row : rows) {
      try {
        List<SeaTunnelRow> made = engine.transformBySQL(row, result);
        values.add(filters ? String.valueOf(made != null) : spell(made.get(0).getField(0)));
      } catch (RuntimeException e) {
        values.add(Map.of("!", e.getClass().getSimpleName()));
      }
    }
    answer.put("type", filters ? "BOOLEAN" : result.getFieldType(0).getSqlType().name());
    answer.put("values", values);
    return answer;
  }

  static String spell(Object value) {
    if (value instanceof LocalDateTime time) {
      return TIMESTAMP.format(time);
    } else if (value instanceof byte[] bytes) {
      return Base64.getEncoder().encodeToString(bytes);
    }
    return value == null ? null : value.toString();
  }
}
