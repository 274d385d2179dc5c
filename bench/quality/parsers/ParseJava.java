import com.sun.source.util.JavacTask;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Scanner;
import javax.tools.Diagnostic;
import javax.tools.DiagnosticCollector;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Answers each line of Base64 with whether javac parses it. */
class ParseJava {
    public static void main(String[] arguments) throws Exception {
        var compiler = ToolProvider.getSystemJavaCompiler();
        var files = compiler.getStandardFileManager(null, null, null);
        for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
            var text = new String(Base64.getDecoder().decode(lines.nextLine()), StandardCharsets.UTF_8);
            var file = new SimpleJavaFileObject(URI.create("string:///Text.java"), JavaFileObject.Kind.SOURCE) {
                @Override
                public CharSequence getCharContent(boolean ignoreEncodingErrors) {
                    return text;
                }
            };
            var found = new DiagnosticCollector<JavaFileObject>();
            ((JavacTask) compiler.getTask(null, files, found, List.of("-proc:none"), null, List.of(file))).parse();
            System.out.println(found.getDiagnostics().stream().noneMatch(d -> d.getKind() == Diagnostic.Kind.ERROR));
        }
    }
}
