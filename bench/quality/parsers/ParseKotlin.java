import com.intellij.openapi.util.Disposer;
import com.intellij.psi.PsiErrorElement;
import com.intellij.psi.util.PsiTreeUtil;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.Scanner;
import org.jetbrains.kotlin.cli.common.messages.MessageCollector;
import org.jetbrains.kotlin.cli.jvm.compiler.EnvironmentConfigFiles;
import org.jetbrains.kotlin.cli.jvm.compiler.KotlinCoreEnvironment;
import org.jetbrains.kotlin.config.CommonConfigurationKeys;
import org.jetbrains.kotlin.config.CompilerConfiguration;
import org.jetbrains.kotlin.psi.KtPsiFactory;

/** Answers each line of Base64 with whether Kotlin's compiler parses it. */
class ParseKotlin {
    public static void main(String[] arguments) {
        var configuration = new CompilerConfiguration();
        configuration.put(CommonConfigurationKeys.MESSAGE_COLLECTOR_KEY, MessageCollector.Companion.getNONE());
        var environment = KotlinCoreEnvironment.createForProduction(
                Disposer.newDisposable(), configuration, EnvironmentConfigFiles.JVM_CONFIG_FILES);
        var factory = new KtPsiFactory(environment.getProject(), false);
        for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
            var text = new String(Base64.getDecoder().decode(lines.nextLine()), StandardCharsets.UTF_8);
            var file = factory.createFile("Text.kt", text.replace("\r\n", "\n"));
            System.out.println(PsiTreeUtil.findChildOfType(file, PsiErrorElement.class) == null);
        }
        System.exit(0); // The compiler's threads would keep the process alive.
    }
}
