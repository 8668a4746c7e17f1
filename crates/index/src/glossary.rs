//! Lets a request in Chinese find code that is named in English.

const GLOSSARY: &str = "\
    用户=user 密码=password 登录=login 注册=register 权限=permission 认证=auth 令牌=token 会话=session 账户=account \
    角色=role 订单=order 价格=price 折扣=discount 支付=pay 退款=refund 发票=invoice 库存=stock 购物车=cart 商品=product \
    金额=amount 货币=currency 客户端=client 服务器=server 请求=request 响应=response 连接=connect 超时=timeout \
    重试=retry 延迟=delay 代理=proxy 路由=route 重定向=redirect 上传=upload 下载=download 发送=send 接收=receive \
    邮件=email 消息=message 通知=notify 队列=queue 任务=task 线程=thread 进程=process 缓存=cache 过期=expire \
    数据库=database 查询=query 事务=transaction 迁移=migration 索引=index 字段=field 模型=model 表单=form 模板=template \
    渲染=render 视图=view 页面=page 分页=paginate 按钮=button 图片=image 配置=config 设置=setting 选项=option \
    参数=argument 命令=command 日志=log 错误=error 异常=exception 警告=warning 校验=validate 验证=validate 检查=check \
    解析=parse 格式=format 编码=encode 解码=decode 序列化=serialize 加密=encrypt 解密=decrypt 签名=sign 哈希=hash \
    压缩=compress 转换=convert 排序=sort 过滤=filter 搜索=search 查找=find 匹配=match 合并=merge 拆分=split \
    比较=compare 计算=calculate 统计=count 平均=average 总计=total 创建=create 添加=add 删除=delete 更新=update \
    保存=save 加载=load 读取=read 写入=write 导入=import 导出=export 复制=copy 关闭=close 启动=start 停止=stop \
    取消=cancel 目录=directory 路径=path 日期=date 时间=time 时区=timezone 字符串=string 列表=list 数组=array \
    内存=memory 状态=state 事件=event 插件=plugin 版本=version 地址=address 限制=limit 随机=random 报告=report";

/// The English for each known word in `text`.
pub fn english(text: &str) -> impl Iterator<Item = &'static str> {
    let pairs = if text.is_ascii() { "" } else { GLOSSARY }.split(' ').filter_map(|pair| pair.split_once('='));
    pairs.filter(move |(chinese, _)| text.contains(chinese)).map(|(_, english)| english)
}
