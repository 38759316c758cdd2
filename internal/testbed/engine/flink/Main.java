import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/** Runs Flink SQL statements in one table environment, and each job in a cluster of its own within this process. */
public final class Main extends Driver {
  private static final String QUOTED = "'((?:[^']|'')*+)'";

  // These belong to Flink's SQL client, and a table environment does not take them.
  private static final Pattern SET = command("SET\\s*" + QUOTED + "\\s*=\\s*" + QUOTED);
  private static final Pattern SET_UNQUOTED = command("SET\\s+([^'\\s=]+)\\s*=\\s*(?:" + QUOTED + "|(\\S+))");
  private static final Pattern RESET = command("RESET\\s*" + QUOTED);
  private static final Pattern STOP = command("STOP\\s+JOB\\s*" + QUOTED + "(\\s*WITH\\s+SAVEPOINT)?(\\s+WITH\\s+DRAIN)?");

  // These are the driver's own, for flink.go.
  private static final Pattern NEW_SESSION = command("NEW SESSION");
  private static final Pattern STATE = command("STATE OF JOB " + QUOTED);
  private static final Pattern FIRST = command("FIRST (\\d+) OF (.*)");

  private static final Pattern WRITES = command("(INSERT|EXECUTE)\\b.*");

  private static final Map<String, String> DEFAULTS =
      Map.of(
          "rest.address", "127.0.0.1",
          "rest.bind-address", "127.0.0.1",
          "jobmanager.bind-host", "127.0.0.1",
          "taskmanager.host", "127.0.0.1",
          "taskmanager.bind-host", "127.0.0.1",
          "restart-strategy.type", "none",
          // Hadoop keeps clients, and with them the class loader of the job that first used them.
          "classloader.check-leaked-classloader", "false",
          "parallelism.default", "1");

  private Configuration settings = Configuration.fromMap(DEFAULTS);

  /** Made by the first statement that is not a SET, since that fixes execution.runtime-mode. */
  private TableEnvironment tables;

  /**
   * A job's cluster ends with it, and only a result that was asked for before then tells how. The client
   * keeps that cluster in memory, so a new session lets go of it if the job has ended.
   */
  private record Job(JobClient client, CompletableFuture<?> result) {}

  private final Map<String, Job> jobs = new HashMap<>();

  public static void main(String[] args) throws Exception {
    new Main().serve();
  }

  private static Pattern command(String form) {
    return Pattern.compile("(?is)\\s*" + form + "\\s*");
  }

  private static String unquoted(String text) {
    return text.replace("''", "'");
  }

  @Override
  Result run(String statement) throws Exception {
    Matcher m;
    if ((m = SET.matcher(statement)).matches() || (m = SET_UNQUOTED.matcher(statement)).matches()) {
      settings.setString(unquoted(m.group(1)), m.group(2) != null ? unquoted(m.group(2)) : m.group(3));
    } else if ((m = RESET.matcher(statement)).matches()) {
      settings.removeKey(unquoted(m.group(1)));
    } else if (NEW_SESSION.matcher(statement).matches()) {
      settings = Configuration.fromMap(DEFAULTS);
      tables = null;
      jobs.replaceAll((id, job) -> job.result().isDone() ? new Job(null, job.result()) : job);
    } else if ((m = STOP.matcher(statement)).matches()) {
      return stop(jobs.get(m.group(1)), m.group(2) != null, m.group(3) != null);
    } else if ((m = STATE.matcher(statement)).matches()) {
      return state(jobs.get(m.group(1)));
    } else if ((m = FIRST.matcher(statement)).matches()) {
      return collect(execute(m.group(2)), Long.parseLong(m.group(1)));
    } else if (WRITES.matcher(statement).matches()) {
      JobClient client = execute(statement).getJobClient().orElseThrow();
      jobs.put(client.getJobID().toString(), new Job(client, client.getJobExecutionResult()));
      return single("job id", client.getJobID().toString());
    } else {
      return collect(execute(statement), Long.MAX_VALUE);
    }
    return Result.NONE;
  }

  private TableResult execute(String statement) {
    if (tables == null) {
      tables = TableEnvironment.create(settings);
      settings = tables.getConfig().getConfiguration();
    }
    return tables.executeSql(statement);
  }

  private Result stop(Job job, boolean withSavepoint, boolean drain) throws Exception {
    if (!withSavepoint) {
      if (!job.result().isDone()) {
        job.client().cancel();
      }
      job.result().exceptionally(cancelled -> null).get();
      return Result.NONE;
    }
    String folder = settings.get(CheckpointingOptions.SAVEPOINT_DIRECTORY);
    String path = job.client().stopWithSavepoint(drain, folder, SavepointFormatType.DEFAULT).get();
    job.result().get();
    return single("savepoint path", path);
  }

  /** Throws what ended a job that failed or was cancelled. */
  private Result state(Job job) throws Exception {
    if (!job.result().isDone()) {
      return single("state", "RUNNING");
    }
    job.result().get();
    return single("state", "FINISHED");
  }

  private static Result single(String name, String value) {
    return new Result(List.of(new Column(name, "string", "STRING")), List.of(Map.of(name, value)), List.of("+I"));
  }

  private Result collect(TableResult result, long limit) throws Exception {
    List<Object> rows = new ArrayList<>();
    List<String> kinds = new ArrayList<>();
    try (CloseableIterator<Row> collected = result.collect()) {
      String[] names = result.getResolvedSchema().getColumnNames().toArray(String[]::new);
      while (rows.size() < limit && collected.hasNext()) {
        Row row = collected.next();
        rows.add(plain(new Fields(names, row::getField)));
        kinds.add(row.getKind().shortString());
      }
    }
    List<Column> columns = new ArrayList<>();
    for (var column : result.getResolvedSchema().getColumns()) {
      LogicalType type = column.getDataType().getLogicalType();
      columns.add(new Column(column.getName(), spell(type), type.asSummaryString()));
    }
    return new Result(columns, rows, kinds);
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
