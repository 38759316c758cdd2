import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/** Runs Flink SQL statements in one table environment, and each job in a cluster within this process. */
public final class Main extends Driver {
  /** SET belongs to Flink's SQL client, and a table environment does not take it. */
  private static final Pattern SET = Pattern.compile("(?is)\\s*SET\\s+'([^']+)'\\s*=\\s*'([^']*)'\\s*");

  private static final Pattern WRITES = Pattern.compile("(?i)\\s*(INSERT|EXECUTE)\\b");

  private final Configuration initial =
      Configuration.fromMap(
          Map.of(
              "rest.address", "127.0.0.1",
              "rest.bind-address", "127.0.0.1",
              "jobmanager.bind-host", "127.0.0.1",
              "taskmanager.host", "127.0.0.1",
              "taskmanager.bind-host", "127.0.0.1",
              "restart-strategy.type", "none",
              // Hadoop keeps clients, and with them the class loader of the job that first used them.
              "classloader.check-leaked-classloader", "false",
              "parallelism.default", "1"));

  /** Made by the first statement that is not a SET, since that fixes execution.runtime-mode. */
  private TableEnvironment tables;

  public static void main(String[] args) throws Exception {
    new Main().serve();
  }

  @Override
  Result run(String statement) throws Exception {
    Matcher set = SET.matcher(statement);
    if (set.matches()) {
      (tables == null ? initial : tables.getConfig().getConfiguration()).setString(set.group(1), set.group(2));
      return Result.NONE;
    }
    if (tables == null) {
      tables = TableEnvironment.create(initial);
    }
    TableResult result = tables.executeSql(statement);
    if (WRITES.matcher(statement).lookingAt()) {
      return Result.NONE;
    }
    List<Object> rows = new ArrayList<>();
    try (CloseableIterator<Row> collected = result.collect()) {
      String[] names = result.getResolvedSchema().getColumnNames().toArray(String[]::new);
      collected.forEachRemaining(row -> rows.add(plain(new Fields(names, row::getField))));
    }
    return new Result(
        result.getResolvedSchema().getColumns().stream()
            .map(c -> new Column(c.getName(), spell(c.getDataType().getLogicalType())))
            .toList(),
        rows);
  }

  @Override
  Object unwrap(Object value) {
    return value instanceof Row row ? new Fields(row.getFieldNames(true).toArray(String[]::new), row::getField) : value;
  }

  private static String spell(LogicalType type) {
    if (type instanceof ArrayType list) {
      return "list<" + spell(list.getElementType()) + ">";
    } else if (type instanceof MapType map) {
      return "map<" + spell(map.getKeyType()) + "," + spell(map.getValueType()) + ">";
    } else if (type instanceof RowType row) {
      return row.getFields().stream()
          .map(f -> f.getName() + ":" + spell(f.getType()))
          .collect(Collectors.joining(",", "struct<", ">"));
    } else if (type instanceof DecimalType decimal) {
      return "decimal(" + decimal.getPrecision() + "," + decimal.getScale() + ")";
    }
    return switch (type.getTypeRoot()) {
      case INTEGER -> "int";
      case BIGINT -> "long";
      case VARCHAR -> "string";
      case VARBINARY -> "binary";
      case TIMESTAMP_WITHOUT_TIME_ZONE -> "timestamp";
      case TIMESTAMP_WITH_LOCAL_TIME_ZONE -> "timestamptz";
      default -> type.getTypeRoot().name().toLowerCase();
    };
  }
}
